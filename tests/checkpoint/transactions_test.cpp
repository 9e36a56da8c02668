// Users' sinks that take part in the two-phase commit.

#include "support/resumable.hpp"

#include <map>

namespace millrace::test {
namespace {

/// Stands for a database that keeps prepared transactions, by name, until they are committed or aborted.
class Ledger {
 public:
  using Name = std::pair<std::uint64_t, int>;  // The checkpoint and the subtask.

  void prepare(Name name, std::vector<std::int64_t> rows) {
    const std::scoped_lock lock(mutex_);
    EXPECT_TRUE(prepared_.emplace(name, std::move(rows)).second) << "a name is in use: " << to_text(name);
  }

  void commit(Name name) {
    const std::scoped_lock lock(mutex_);
    if (is_down) throw std::runtime_error("the ledger is down");
    if (const auto rows = prepared_.extract(name)) visible_.append_range(rows.mapped());
  }

  void abort_if(const std::function<bool(Name)>& is_stale) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(prepared_, [&](const auto& entry) { return is_stale(entry.first); });
  }

  std::vector<std::int64_t> visible() const {
    const std::scoped_lock lock(mutex_);
    return visible_;
  }

  std::size_t open_transactions() const {
    const std::scoped_lock lock(mutex_);
    return prepared_.size();
  }

  std::atomic<bool> is_down = false;

 private:
  mutable std::mutex mutex_;
  std::map<Name, std::vector<std::int64_t>> prepared_;
  std::vector<std::int64_t> visible_;
};

struct LedgerSink {
  void open(RuntimeContext& context) {
    subtask = context.subtask_index();
    parallelism = context.parallelism();
  }

  void operator()(std::int64_t n) { open_rows.push_back(n); }

  Ledger::Name prepare_commit(std::uint64_t checkpoint) {
    ledger->prepare({checkpoint, subtask}, std::exchange(open_rows, {}));
    return {checkpoint, subtask};
  }

  void commit(Ledger::Name name) const {
    // Gives the other instances time to overtake, if they can.
    if (name.second == 0) std::this_thread::sleep_for(10ms);
    ledger->commit(name);
  }

  void recover(std::uint64_t checkpoint) const {
    ledger->abort_if(
        [&](Ledger::Name name) { return name.first > checkpoint && name.second % parallelism == subtask; });
  }

  Ledger* ledger;
  std::vector<std::int64_t> open_rows{};
  int subtask = 0;
  int parallelism = 1;
};

class TransactionalSink : public Resumable {
 protected:
  static constexpr std::int64_t kKeys = 20;

  void write_to_ledger(Environment& env) {
    feed(env).key_by([](std::int64_t n) { return n % kKeys; }).sink_to(LedgerSink{&ledger});
  }

  void expect_once_each_in_order_of_key(std::int64_t count) const {
    const auto by_key = [](std::vector<std::int64_t> rows) {
      std::ranges::stable_sort(rows, {}, [](std::int64_t n) { return n % kKeys; });
      return rows;
    };
    EXPECT_EQ(by_key(ledger.visible()), by_key(first_numbers(static_cast<std::size_t>(count))));
    EXPECT_EQ(ledger.open_transactions(), 0);
  }

  Ledger ledger;
  Describe with_checkpoints = [this](Environment& env) { write_to_ledger(env); };
  Describe without_checkpoints = [this](Environment& env) { write_to_ledger(env.set_checkpoint_dir("")); };
};

TEST_F(TransactionalSink, CommitsAfterTheCheckpointEvenAcrossACrashOrARescale) {
  {
    const Job job = start(with_checkpoints, 3);
    feed_until(30);
    ASSERT_TRUE(job.rescale(2));
    feed_until(60);
    EXPECT_THAT(ledger.visible(), IsEmpty());
    ASSERT_TRUE(eventually([&] { return ledger.open_transactions() == 3; }));
    ledger.is_down = true;
    job.checkpoint();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("the ledger is down"));
  }
  ledger.is_down = false;
  finish_at(90, with_checkpoints, 4);
  expect_once_each_in_order_of_key(90);
}

TEST_F(TransactionalSink, CommitsAKeysTransactionsInOrderAcrossRescales) {
  const Job job = start(with_checkpoints);
  std::int64_t end = 0;
  for (const int parallelism : {4, 3, 5}) {
    feed_until(end += 2 * kKeys);
    ASSERT_TRUE(job.rescale(parallelism));
  }
  finish(job, end += 2 * kKeys);
  expect_once_each_in_order_of_key(end);
}

TEST_F(TransactionalSink, AbortsWhatACrashLeftPrepared) {
  {
    const Job job = start(with_checkpoints, 3);
    feed_until(30);
    job.checkpoint();
    feed_until(60);
    ASSERT_TRUE(job.rescale(4));
    job.cancel();
  }
  EXPECT_EQ(ledger.open_transactions(), 3);
  finish_at(90, with_checkpoints, 2);
  expect_once_each_in_order_of_key(90);
}

TEST_F(TransactionalSink, RepeatsNoCommitWhenAnotherFails) {
  struct FailingForSecondSubtask {
    void open(RuntimeContext& context) { subtask = context.subtask_index(); }
    void operator()(std::int64_t /*n*/) { has_rows = true; }
    int prepare_commit() { return std::exchange(has_rows, false) ? subtask : -1; }
    void commit(int transaction) const {
      if (transaction == 0) ++*commits;
      if (transaction != 1) return;
      std::this_thread::sleep_for(50ms);  // The other instances are now waiting to commit.
      throw std::runtime_error("the commit failed");
    }

    std::atomic<int>* commits;
    int subtask = 0;
    bool has_rows = false;
  };
  std::atomic<int> commits = 0;
  const Job job = start([&](Environment& env) { feed(env).rebalance().sink_to(FailingForSecondSubtask{&commits}); });
  feed_until(30);
  ASSERT_TRUE(job.rescale(4));
  EXPECT_THAT(error_of([&] { finish(job, 30); }), HasSubstr("the commit failed"));
  EXPECT_EQ(commits, 1);
}

TEST_F(TransactionalSink, IsNotTakenBackToAnOlderCheckpointUnasked) {
  stop_at(30, with_checkpoints);
  stop_at(60, with_checkpoints);
  const std::vector<std::string> files = checkpoints();
  flip_byte(files.back(), 20);
  EXPECT_THAT(refusal_of(with_checkpoints), AllOf(HasSubstr("is damaged"), HasSubstr("\"sink_to\" may have committed"),
                                                  HasSubstr("--restore-from " + files.front())));
  expect_once_each_in_order_of_key(60);

  const auto going_back = [&](Environment& env) { write_to_ledger(env.restore_from(files.front())); };
  EXPECT_EQ(stop_at(60, going_back).checkpoints.restored_from, files.front());
  EXPECT_EQ(ledger.visible().size(), 90);
}

TEST_F(TransactionalSink, WithoutCheckpointsCommitsAsAnEndlessInputGoesOn) {
  const Job job = start(without_checkpoints);
  feed_until(30);
  EXPECT_TRUE(eventually([&] { return ledger.visible().size() == 30; }));
  feed_until(60);
  ASSERT_TRUE(job.rescale(3));
  feed_until(90);
  job.stop();
  EXPECT_EQ(job.wait().checkpoints.completed, 0);
  expect_once_each_in_order_of_key(90);
}

TEST_F(TransactionalSink, WithoutCheckpointsCommitsAFiniteInputWholeOrNotAtAll) {
  Environment env;
  const auto fail_late = [](std::int64_t n) {
    if (n < 99) return n;
    std::this_thread::sleep_for(1200ms);
    throw std::runtime_error("bad record");
  };
  numbers(env, 100).map(fail_late).rebalance().sink_to(LedgerSink{&ledger});
  EXPECT_THAT(error_of(env), HasSubstr("bad record"));
  EXPECT_THAT(ledger.visible(), IsEmpty());

  numbers(env, 100).key_by([](std::int64_t n) { return n % kKeys; }).sink_to(LedgerSink{&ledger});
  env.execute();
  expect_once_each_in_order_of_key(100);
}

TEST_F(TransactionalSink, WithoutCheckpointsASourceThatBlocksHoldsNoOtherBack) {
  struct Blocked {
    void open(RuntimeContext& context) { stop = context.stop_token(); }
    bool operator()(SourceContext<std::int64_t>& /*out*/) const {
      while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
      return false;
    }

    std::stop_token stop;
  };
  const Job job = start([this](Environment& env) {
    feed(env.set_checkpoint_dir("")).union_with(env.from_source<std::int64_t>(Blocked{})).sink_to(LedgerSink{&ledger});
  });
  std::this_thread::sleep_for(1200ms);  // By now a checkpoint waits for the blocked source.
  feed_until(30);
  EXPECT_TRUE(eventually([&] { return job.metrics().at("sink_to").records_in() == 30; }));
  job.stop();
  job.wait();
  EXPECT_THAT(ledger.visible(), testing::UnorderedElementsAreArray(first_numbers(30)));
}

class TextOutput : public TransactionalOutput {
 public:
  TextOutput(std::string& visible, std::vector<std::string>& calls) : visible_(visible), calls_(calls) {}

  void recover(std::uint64_t number, RuntimeContext& /*context*/) override { note("recover", number); }
  void on_checkpoint(std::uint64_t number) override { note("prepare", number); }
  void write(std::string_view records, RuntimeContext& /*context*/) override { held_ += records; }
  std::string prepare_commit(RuntimeContext& /*context*/) override { return std::exchange(held_, ""); }

  void commit(const std::string& transaction, RuntimeContext& /*context*/) override {
    if (!visible_.ends_with(transaction)) visible_ += transaction;
  }

 private:
  void note(std::string_view call, std::uint64_t number) { calls_.push_back(fmt::format("{} {}", call, number)); }

  std::string& visible_;
  std::vector<std::string>& calls_;
  std::string held_;
};

TEST_F(TransactionalSink, ThatTakesBytesGetsOneHeader) {
  std::string visible;
  const auto describe = [&](Environment& env) { sales(env).sink_to(TextOutput(visible, seen), Csv<Sale>()); };
  stop_at(1, describe);
  finish_at(2, describe);
  EXPECT_EQ(visible, "key,time,value\n0,1970-01-01T00:00:00Z,0\n1,1970-01-01T00:00:00.001Z,1\n");
  EXPECT_THAT(seen, ElementsAre("recover 0", "prepare 1", "prepare 2", "recover 2", "prepare 3"));
}

TEST_F(TransactionalSink, ThatTakesBytesCommitsWithoutCheckpointsAndInATestHarness) {
  std::string visible;
  finish_at(2, [&](Environment& env) { feed(env.set_checkpoint_dir("")).sink_to(TextOutput(visible, seen)); });
  EXPECT_EQ(visible, "0\n1\n");

  TestHarness harness;
  const auto input = harness.input<int>();
  input.sink_to(TextOutput(visible, seen));
  input.push(7);
  harness.finish();
  EXPECT_EQ(visible, "0\n1\n7\n");
}

}  // namespace
}  // namespace millrace::test
