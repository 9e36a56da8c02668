#include <millrace/operators/connectors/sequencer.hpp>

#include <millrace/engine/batch/cursor.hpp>

#include <thread>

namespace millrace::detail {

void Sequencer::wait_for(std::uint64_t step, RuntimeContext& context) {
  // The step before is mostly microseconds from its end, which is less than it takes to sleep and wake.
  constexpr int kYields = 100;
  const auto is_next = [&] { return finished_.load(std::memory_order_acquire) == step; };
  for (int yields = 0; yields < kYields; ++yields) {
    if (is_next()) return;
    std::this_thread::yield();
  }
  const std::stop_token halt = context.cancel_token();
  std::unique_lock lock(mutex_);
  if (!has_moved_.wait(lock, halt, is_next)) throw Halted{};  // NOLINT(*-exception-baseclass)
}

void Sequencer::finish_step() {
  {
    const std::scoped_lock lock(mutex_);
    finished_.fetch_add(1, std::memory_order_release);
  }
  has_moved_.notify_all();
}

}  // namespace millrace::detail
