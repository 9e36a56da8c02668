// For each symbol and minute: the mean price of its trades, and the mean of the quotes that stood as they were made.

#include <millrace/millrace.hpp>

using namespace std::chrono_literals;

struct Trade {
  millrace::Timestamp time;
  std::string symbol;
  double price;
  int size;
};
MILLRACE_RECORD(Trade, time, symbol, price, size)

struct Quote {
  millrace::Timestamp time;
  std::string symbol;
  double bid, ask;
};
MILLRACE_RECORD(Quote, time, symbol, bid, ask)

struct Sums {
  std::string symbol;
  double price, mid;  // Each is weighted by size.
  std::int64_t volume, trades;
};

struct Bar {
  std::string symbol;
  millrace::Timestamp minute;
  double vwap, mid;
  std::int64_t volume, trades;
};
MILLRACE_RECORD(Bar, symbol, minute, vwap, mid, volume, trades)

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env) {
    const auto trades = env.read_csv<Trade>("trades.csv").with_event_time(&Trade::time, millrace::ascending());
    const auto quotes = env.read_csv<Quote>("quotes.csv").with_event_time(&Quote::time, millrace::ascending());
    trades.key_by(&Trade::symbol)
        .as_of_join(quotes.key_by(&Quote::symbol))
        .apply([](const Trade& trade, const Quote& quote) {
          return Sums{trade.symbol, trade.price * trade.size, (quote.bid + quote.ask) / 2 * trade.size, trade.size, 1};
        })
        .key_by(&Sums::symbol)
        .window(millrace::tumbling(1min))
        .with_bounds()
        .reduce([](const Sums& so_far, const Sums& next) {
          return Sums{so_far.symbol, so_far.price + next.price, so_far.mid + next.mid, so_far.volume + next.volume,
                      so_far.trades + next.trades};
        })
        .map([](const auto& minute) {
          const Sums& sums = minute.value;
          const auto volume = static_cast<double>(sums.volume);
          return Bar{minute.key, minute.start, sums.price / volume, sums.mid / volume, sums.volume, sums.trades};
        })
        .write_csv("-");
    env.execute();
  });
}
