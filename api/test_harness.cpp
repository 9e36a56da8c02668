#include <millrace/api/test_harness.hpp>

#include <millrace/engine/job/execution.hpp>

namespace millrace {

TestHarness::TestHarness(Timestamp now) : clock_(std::make_shared<ManualClock>(now)) {
  // With one thread nothing can wait for room, so there is as much as any test could need.
  environment_.set_parallelism(1).set_clock(clock_).set_tuning(
      {.queue_batches = 1 << 14, .exchange_bytes = std::size_t{1} << 40});
}

TestHarness::~TestHarness() = default;

detail::Node TestHarness::source_node(const std::shared_ptr<detail::Script>& script) {
  return {.kind = "input",
          .make_operator = detail::OperatorFactory([script](detail::OperatorContext& context) {
            return std::make_unique<detail::ScriptedSource>(context, script);
          }),
          .width = detail::Width::exactly_one,
          .time = {.assigns = script->timed}};
}

void TestHarness::settle() {
  if (!execution_) execution_ = environment_.launch(true);
  execution_->run_until_idle();
  if (execution_->control().status() != JobStatus::running) execution_->wait();
}

void TestHarness::advance_clock(Duration span) {
  settle();
  clock_->advance(span);
  settle();
}

JobResult TestHarness::finish() {
  for (const auto& script : scripts_) script->closed = true;
  settle();
  return execution_->metrics();
}

}  // namespace millrace
