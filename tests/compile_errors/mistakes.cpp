// Common mistakes. check.py compiles each alone, and expects the first error to be the sentence that starts as given.
// With no mistake chosen, the file compiles.

#include <millrace/millrace.hpp>

#include <vector>

struct Sale {
  std::string shop;
  double price;
};

struct Opaque {
  Opaque();
};

void describe(millrace::Environment& env) {
  [[maybe_unused]] const auto sales = env.from_elements(Sale{"a", 1});
  [[maybe_unused]] const auto keyed = sales.key_by(&Sale::shop);
#if MISTAKE == 1  // map(function) needs a function that takes the stream's record
  sales.map([](int n) { return n; }).print();
#elif MISTAKE == 2   // filter(keep) needs
  sales.filter([](const Sale& sale) { return sale.shop; });
#elif MISTAKE == 3   // flat_map<Out>(function) needs the output type
  sales.flat_map([](const Sale& sale, auto& out) { out.emit(sale); });
#elif MISTAKE == 4   // reduce(function) needs
  keyed.reduce([](const Sale& a, const Sale& b) { return a.price + b.price; });
#elif MISTAKE == 5   // A key must be an integer
  sales.key_by(&Sale::price);
#elif MISTAKE == 6   // A key must be an integer
  sales.key_by([](const Sale&) { return Opaque(); });
#elif MISTAKE == 7   // A function's open() must be public and be declared as
  struct Rich {
    void open(millrace::Configuration&) {}
    void operator()(const Sale&) {}
  };
  sales.sink_to(Rich{});
#elif MISTAKE == 8   // A function's close() must be public
  class Rich {
    void close() {}

   public:
    void operator()(const Sale&) {}
  };
  sales.sink_to(Rich{});
#elif MISTAKE == 9   // Each subtask gets its own copy of a function
  sales.map([box = std::make_unique<int>()](const Sale&) { return *box; });
#elif MISTAKE == 10  // The record has no field at that position
  keyed.sum<2>();
#elif MISTAKE == 11  // sum needs a field that is a number
  keyed.sum(&Sale::shop);
#elif MISTAKE == 12  // Choosing a field by name needs MILLRACE_RECORD
  keyed.max_by("price");
#elif MISTAKE == 13  // A record that is kept in state cannot hold a string_view
  struct View {
    std::string_view text;
  };
  env.from_elements(View{"a"}).key_by(&View::text).reduce([](View a, View) { return a; });
#elif MISTAKE == 14  // An operator cannot emit a string_view
  sales.flat_map<std::string_view>([](const Sale& sale, auto& out) { out.emit(sale.shop); });
#elif MISTAKE == 15  // A rolling aggregation both keeps and emits its result
  struct Boxes {
    int id;
    std::vector<std::unique_ptr<int> > all;
  };
  env.from_elements(Boxes{}).key_by(&Boxes::id).reduce([](Boxes a, Boxes) { return a; });
#elif MISTAKE == 16  // JSON and CSV need a MILLRACE_RECORD
  env.read_json_lines<Sale>("sales.jsonl");
#elif MISTAKE == 17  // To be printed, a class that hides its members needs
  env.from_elements(Opaque()).print();
#elif MISTAKE == 18  // key_by(key) needs a member pointer
  sales.key_by([](int n) { return n; });
#elif MISTAKE == 19  // emit(arguments) needs arguments
  sales.flat_map<int>([](const Sale& sale, auto& out) { out.emit(sale); });
#elif MISTAKE == 21  // top_n(count, rank) needs
  sales.top_n(1, [](int n) { return n; });
#elif MISTAKE == 22  // with_event_time(time_of, watermarks) needs
  sales.with_event_time(&Sale::price, millrace::ascending());
#elif MISTAKE == 23  // A record that is kept in state cannot hold a string_view
  const millrace::ValueState<std::string_view> view;
#elif MISTAKE == 24  // Windows and joins need key_by() first
  sales.as_of_join(sales);
#elif MISTAKE == 25  // An argument or a parameter must be
  env.parameters().get<millrace::Timestamp>("start");
#endif
}

#if MISTAKE == 20  // MILLRACE_RECORD must list every field
MILLRACE_RECORD(Sale, shop)
#endif
