// Revenue by product, from made-up orders, with two troubles to find on the web page. Run it with --web 8081.

#include <millrace/millrace.hpp>

#include <thread>

using namespace std::chrono_literals;

struct Order {
  millrace::Timestamp time;
  int product;
  std::int64_t cents;
};
MILLRACE_RECORD(Order, time, product, cents)

/// Takes orders at a steady rate, up to a limit.
struct Shop {
  void open(millrace::RuntimeContext& context) { context.keep("taken", taken); }

  bool operator()(millrace::Collector<Order>& out) {
    std::this_thread::sleep_for(1ms);
    const auto now = std::chrono::floor<millrace::Duration>(std::chrono::system_clock::now());
    for (const int end = std::min(taken + per_millisecond, limit); taken < end; ++taken)
      out.emit(now, taken % 500, 100 + taken % 900);
    return true;
  }

  int per_millisecond;
  int limit;
  int taken = 0;
};

struct CheckFraud {
  void open(millrace::RuntimeContext& context) {
    checked = context.counter("checked");
    // The subtasks share one service, so more of them do not get more done.
    if (is_slow) delay = 200us * context.parallelism();
  }

  Order operator()(const Order& order) const {
    std::this_thread::sleep_for(delay);
    checked.add();
    return order;
  }

  bool is_slow;
  std::chrono::microseconds delay{};
  millrace::CounterMetric checked{};
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    bool slow = false;
    bool quiet = false;
    arguments.flag("--slow", slow, "Make the fraud check slow")
        .flag("--quiet", quiet, "Have the tills fall silent after a second")
        .parse();

    const auto orders_from = [&](const char* name, Shop shop) {
      return env.from_source<Order>(shop).name(name).with_event_time(&Order::time, millrace::ascending());
    };
    constexpr int kNoLimit = 2'000'000'000;
    const auto online = orders_from("web shop", {20, kNoLimit}).map(CheckFraud{slow}).name("check fraud");
    online.union_with(orders_from("tills", {2, quiet ? 2000 : kNoLimit}))
        .key_by(&Order::product)
        .window(millrace::tumbling(1s))
        .drop_late()
        .sum(&Order::cents)
        .name("revenue")
        .discard();
    env.execute("shop");
  });
}
