#pragma once

#include <millrace/engine/exchange/gate.hpp>
#include <millrace/engine/subtasks/subtask.hpp>

namespace millrace::detail {

/// A subtask that is fed by channels.
class GateSubtask final : public Subtask {
 public:
  /// `type` is that of the records that arrive.
  GateSubtask(JobControl& job, Worker::Slot& slot, int index, const RecordType& type);

  Gate& gate() { return gate_; }

 private:
  Progress feed() override;
  double queue_fill() const override { return gate_.fill(); }
  void read(Parcel& parcel);
  bool pass_on_silent_inputs();

  Gate gate_;
  Batch only_ticks_;
};

}  // namespace millrace::detail
