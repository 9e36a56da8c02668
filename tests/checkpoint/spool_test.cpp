// Transactional sinks that keep their pending records in a spool.

#include "support/resumable.hpp"

#include <sys/resource.h>

#include <set>

namespace millrace::test {
namespace {

/// A few dozen rows are more than a spool keeps in memory, and its pieces end in the middle of rows.
constexpr std::size_t kSpooledRowBytes = 100'003;

std::string spooled_row(std::int64_t n) {
  std::string row = std::to_string(n);
  row.resize(kSpooledRowBytes, static_cast<char>('a' + n % 26));
  return row;
}

std::string content_of(const Spool& spool) {
  std::string all;
  spool.read([&](std::string_view piece) {
    EXPECT_THAT(piece.size(), AllOf(testing::Gt(0U), testing::Le(1U << 20)));
    all += piece;
  });
  return all;
}

/// Stands for a database that stores each transaction's id along with its rows.
struct Warehouse {
  using Id = std::pair<std::uint64_t, int>;  // The checkpoint and the subtask.

  std::mutex mutex;
  std::set<Id> ids;
  std::vector<std::int64_t> rows;
  std::atomic<bool> is_down = false;
};

struct SpoolingSink {
  void open(RuntimeContext& context) { subtask = context.subtask_index(); }
  void operator()(std::int64_t n) { pending.append(spooled_row(n)); }

  Spooled<Warehouse::Id> prepare_commit(std::uint64_t checkpoint) {
    return {{checkpoint, subtask}, std::exchange(pending, {})};
  }

  void commit(const Spooled<Warehouse::Id>& transaction) const {
    const std::scoped_lock lock(warehouse->mutex);
    if (warehouse->is_down) throw std::runtime_error("the warehouse is down");
    if (!warehouse->ids.insert(transaction.id).second) return;
    const std::string bytes = content_of(transaction.bytes);
    EXPECT_EQ(bytes.size(), transaction.bytes.size());
    for (std::size_t at = 0; at < bytes.size(); at += kSpooledRowBytes) {
      const std::string row = bytes.substr(at, kSpooledRowBytes);
      EXPECT_TRUE(row == spooled_row(warehouse->rows.emplace_back(std::stoll(row))));
    }
  }

  Warehouse* warehouse;
  Spool pending{};
  int subtask = 0;
};

class SpooledSink : public Resumable {
 protected:
  static std::int64_t key_of(std::int64_t n) { return n % 10; }

  void load(Environment& env) {
    feed(env).key_by([](std::int64_t n) { return key_of(n); }).sink_to(SpoolingSink{&warehouse});
  }

  /// The job fails after its checkpoint is complete, and before anything in that is committed.
  void fail_to_commit(const Job& job) {
    warehouse.is_down = true;
    job.checkpoint();
    EXPECT_THAT(error_of([&] { job.wait(); }), HasSubstr("the warehouse is down"));
    warehouse.is_down = false;
  }

  void expect_once_each_in_order_of_key(std::size_t count) {
    std::vector<std::int64_t> expected = first_numbers(count);
    std::ranges::stable_sort(expected, {}, key_of);
    std::ranges::stable_sort(warehouse.rows, {}, key_of);
    EXPECT_EQ(warehouse.rows, expected);
  }

  /// A job that starts afresh takes a checkpoint before it reads a record.
  void await_first_commits(std::size_t subtasks) {
    ASSERT_TRUE(eventually([&] {
      const std::scoped_lock lock(warehouse.mutex);
      return warehouse.ids.size() >= subtasks;
    }));
  }

  Warehouse warehouse;
  Describe loading = [this](Environment& env) { load(env); };
};

TEST(Spool, GivesBackWhatWasAppendedAndACopyIsIndependent) {
  Spool spool;
  EXPECT_EQ(content_of(spool), "");
  std::string expected;
  for (std::int64_t n = 0; n < 30; ++n) {
    spool.append(spooled_row(n));
    expected += spooled_row(n);
  }
  Spool copy = spool;
  copy.append("more");
  EXPECT_EQ(spool.size(), expected.size());
  EXPECT_TRUE(content_of(spool) == expected);
  EXPECT_TRUE(content_of(copy) == expected + "more");
}

TEST_F(SpooledSink, CommitsAfterACrashAtAnotherParallelism) {
  {
    const Job job = start(loading, 3);
    await_first_commits(3);
    feed_until(100);
    fail_to_commit(job);
  }
  EXPECT_THAT(warehouse.rows, IsEmpty());
  finish_at(150, loading, 2);
  expect_once_each_in_order_of_key(150);
}

TEST_F(SpooledSink, CommitsWhatARescaleLeftBehindEvenAfterACrash) {
  {
    const Job job = start(loading, 2);
    feed_until(60);
    ASSERT_TRUE(job.rescale(3));
    feed_until(120);
    fail_to_commit(job);
  }
  const Job job = start(loading, 1);
  feed_until(150);
  ASSERT_TRUE(job.rescale(2));
  finish(job, 180);
  expect_once_each_in_order_of_key(180);
}

TEST_F(SpooledSink, AKeptCheckpointHoldsItsBytes) {
  {
    const Job job = start(loading);
    feed_until(60);
    job.checkpoint(folder / "kept");
    job.cancel();
  }
  std::filesystem::remove_all(folder / "checkpoints");
  warehouse.ids.clear();
  warehouse.rows.clear();
  finish_at(90, [&](Environment& env) { load(env.set_checkpoint_dir("").restore_from(folder / "kept")); }, 3);
  expect_once_each_in_order_of_key(90);
}

TEST_F(SpooledSink, CommitsInAJobWithNoCheckpoints) {
  finish_at(100, [&](Environment& env) { load(env.set_checkpoint_dir("")); });
  expect_once_each_in_order_of_key(100);
}

TEST_F(SpooledSink, IsRefusedTransactionsThatWereSavedWithNoSpool) {
  struct Plain {
    void operator()(std::int64_t /*n*/) const {}
    static Warehouse::Id prepare_commit() { return {}; }
    static void commit(Warehouse::Id /*id*/) {}
  };
  stop_at(1, [&](Environment& env) { feed(env).sink_to(Plain{}); });
  EXPECT_THAT(refusal_of(loading), HasSubstr("its transactions had no spool"));
}

TEST_F(SpooledSink, FailsTheJobWhenItsFileCannotGrow) {
  Environment env;
  numbers(env, 100).for_each(SpoolingSink{&warehouse});
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{3 << 20, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  const std::string error = error_of([&] { env.execute_async().wait(); });
  setrlimit(RLIMIT_FSIZE, &before);
  EXPECT_THAT(error,
              AllOf(HasSubstr("cannot write a spool file in"), HasSubstr("TMPDIR"), HasSubstr("Free some space")));
  EXPECT_THAT(warehouse.rows, IsEmpty());
}

}  // namespace
}  // namespace millrace::test
