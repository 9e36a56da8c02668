#include <millrace/engine/subtasks/remote_source_subtask.hpp>

namespace millrace::detail {

Progress RemoteSourceSubtask::feed() {
  if (head().had_ended()) return finish(End::complete);
  const Mail* const mail = receiver_.peek();
  if (mail == nullptr) return note_held_back(false), Progress::idle;
  Decoder in = mail->body();
  const auto remote = decode<RemoteTurn>(in);
  if (remote.end != End::open) return finish(remote.end);
  if (remote.is_barrier) {
    if (!is_barrier_raised()) return Progress::idle;
    receiver_.pop();
    return pass_barrier();
  }
  const bool is_held_back = !has_room();
  note_held_back(is_held_back);
  if (is_held_back) return Progress::idle;
  head().import_turn(in);
  receiver_.ask(run_turn(remote.turn, remote.records, [this] { head().emit(); }));
  receiver_.pop();
  return Progress::worked;
}

}  // namespace millrace::detail
