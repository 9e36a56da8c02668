// Each shop's takings, leaving out refunds. The same program reads CSV of every shape.

#include <millrace/millrace.hpp>

struct Sale {
  std::string shop;
  std::string note;
  double price;
};
MILLRACE_RECORD(Sale, shop, note, price)

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env, millrace::Arguments& arguments) {
    std::string files;
    arguments.positional("FILES", files, "CSV with the columns shop, note and price").parse();

    env.read_csv<Sale>(files)
        .filter([](const Sale& sale) { return !sale.note.starts_with("refund"); })
        .map([](const Sale& sale) { return std::tuple(sale.shop, sale.price); })
        .key_by<0>()
        .until_end()
        .sum<1>()
        .write_csv("-", {.columns = {"shop", "takings"}});
    env.execute();
  });
}
