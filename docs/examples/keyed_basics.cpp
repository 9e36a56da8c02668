// Flink's first keyed tutorial: a running count of each word, and then a running maximum.

#include <millrace/millrace.hpp>

using Count = std::tuple<std::string, int>;

int main(int argc, char** argv) {
  return millrace::run(argc, argv, [](millrace::Environment& env) {
    env.from_elements("Apollo", "Paul", "Tom", "Paul", "Apollo", "Tom", "Marry")
        .map([](std::string word) { return Count(std::move(word), 1); })
        .key_by<0>()
        .reduce([](const Count& a, const Count& b) { return Count(get<0>(a), get<1>(a) + get<1>(b)); })
        .print();
    env.execute("running count");

    env.from_collection<Count>(
           {{"Apollo", 1}, {"Paul", 3}, {"Tom", 2}, {"Paul", 1}, {"Apollo", 2}, {"Tom", 4}, {"Marry", 6}})
        .key_by<0>()
        .max<1>()
        .print();
    env.execute("running maximum");
  });
}
