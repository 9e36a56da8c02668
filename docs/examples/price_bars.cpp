// Open, high, low and close for each symbol and minute. Open and close go by the trades' times, and not by the order in
// which they arrive. Try it on docs/examples/trades.csv.

#include <millrace/millrace.hpp>

using namespace std::chrono_literals;

struct Trade {
  std::string symbol;
  millrace::Timestamp time;
  double price;
};
MILLRACE_RECORD(Trade, symbol, time, price)

struct Bar {
  double open, high, low, close;
};
MILLRACE_RECORD(Bar, open, high, low, close)

struct MakeBar {
  struct Draft {
    Bar bar{0, -HUGE_VAL, HUGE_VAL, 0};
    millrace::Timestamp first = millrace::Timestamp::max();
    millrace::Timestamp last = millrace::Timestamp::min();
  };

  static Draft create_accumulator() { return {}; }
  static Bar get_result(const Draft& draft) { return draft.bar; }

  static void add(const Trade& trade, Draft& draft) {
    if (trade.time < draft.first) std::tie(draft.first, draft.bar.open) = std::tie(trade.time, trade.price);
    if (trade.time >= draft.last) std::tie(draft.last, draft.bar.close) = std::tie(trade.time, trade.price);
    draft.bar.high = std::max(draft.bar.high, trade.price);
    draft.bar.low = std::min(draft.bar.low, trade.price);
  }
};

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string file;
    arguments.positional("FILE", file, "CSV with the columns symbol, time and price").parse();

    env.read_csv<Trade>(file)
        .with_event_time(&Trade::time, millrace::out_of_order_by(30s))
        .key_by(&Trade::symbol)
        .window(millrace::tumbling(1min))
        .with_bounds()
        .aggregate(MakeBar{})
        .write_csv("-");
    env.execute();
  });
}
