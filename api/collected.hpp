#pragma once

#include <millrace/api/stream.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/operators/connectors/host/function_sink.hpp>

#include <vector>

namespace millrace {

/// The records that collect() gathered.
template <class T>
class Collected : public detail::OperatorHandle<Collected<T>> {
 public:
  Collected(detail::Stream stream, detail::CollectSink<T>::Result result)
      : detail::OperatorHandle<Collected>(std::move(stream)), result_(std::move(result)) {}

  /// Moves the records out. Call it once, after execute() or wait(). Throws Error unless the job succeeded.
  /// Under MPI they are all on rank 0, and the other ranks get none.
  std::vector<T> take() {
    if (!*result_) throw Error("there is nothing to take(). Call it once, after the job has run to its end.");
    return *std::exchange(*result_, std::nullopt);
  }

 private:
  detail::CollectSink<T>::Result result_;
};

}  // namespace millrace
