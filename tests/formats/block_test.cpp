// A source reads many rows at once, into records that it has used before. Each must come out as it would alone.

#include "support/support.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <map>
#include <random>

namespace millrace::test {
namespace {

struct Place {
  std::string city;
  std::optional<int> floor;
};
MILLRACE_RECORD(Place, city, floor)

struct Shipment {
  std::int64_t id = 0;
  std::string label;
  std::optional<double> weight;
  std::optional<Place> place;
  std::vector<int> stops;
  std::map<std::string, int> fees;
  bool paid = false;
};
MILLRACE_RECORD(Shipment, id, label, weight, place, stops, fees, paid)

/// The texts of shipments, one in five of them with a byte changed.
class DamagedLines {
 public:
  template <class Format>
  std::vector<std::string> make(const Format& format, std::string_view damage) {
    std::vector<std::string> lines(1500);
    for (std::string& line : lines) {
      format.write(shipment(), line);
      if (line.starts_with('{')) vary_json(line);
      if (below(5) == 0) line.replace(below(line.size()), below(2), below(2), damage[below(damage.size())]);
    }
    return lines;
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  int small() { return static_cast<int>(below(200)); }

  std::string text() {
    constexpr std::array kPieces{"\"", ",", "\\", " ", "é", "word", "a piece of some length"};
    std::string made;
    for (std::size_t left = below(4); left > 0; --left) made += kPieces[below(kPieces.size())];
    return made;
  }

  Shipment shipment() {
    Shipment made;
    made.id = static_cast<std::int64_t>(random_()) >> below(64);
    made.label = text();
    if (below(3) > 0) made.weight = small() / 8.0;
    if (below(3) > 0) made.place = Place{text(), below(2) == 0 ? std::optional(small()) : std::nullopt};
    for (std::size_t left = below(3); left > 0; --left) made.stops.push_back(small());
    for (std::size_t left = below(3); left > 0; --left) made.fees[text()] = small();
    made.paid = below(2) == 0;
    return made;
  }

  /// Leaves out some nulls, and adds a value that the record lacks.
  void vary_json(std::string& line) {
    constexpr std::array kUnused{R"("\u00e9\ud83d\ude00\n")", R"({"a":[1,-2.5e3,{}],"b":[[],null]})", "true", "0"};
    for (const std::string_view null : {R"(,"weight":null)", R"(,"floor":null)"}) {
      if (const std::size_t at = line.find(null); at != std::string::npos && below(2) == 0) line.erase(at, null.size());
    }
    if (below(2) == 0) line.insert(1, fmt::format(R"("unused": {}, )", kUnused[below(kUnused.size())]));
  }

  std::mt19937_64 random_{7};
};

struct Outcome {
  std::vector<std::string> records;
  std::vector<std::string> refusals;
};

template <class Format>
void expect_outcome(Environment& env, const std::vector<std::string>& lines, const Format& format,
                    const Outcome& alone) {
  ASSERT_GT(alone.records.size(), lines.size() / 2);
  ASSERT_GT(alone.refusals.size(), lines.size() / 20);
  const Folder folder;
  const OutputTag<DeadLetter> dead("dead");
  const auto shipments =
      env.read(folder.write("in", fmt::format("{}\r\n", fmt::join(lines, "\n"))), format).malformed_to(dead);
  auto refusals = shipments.side_output(dead)
                      .map([](const DeadLetter& letter) {
                        return letter.position.substr(letter.position.rfind("line ")) + ": " + letter.reason;
                      })
                      .collect();
  EXPECT_EQ(shown(env, shipments.map(std::identity()).set_parallelism(3)), alone.records);
  EXPECT_EQ(refusals.take(), alone.refusals);
}

template <class Parse>
Outcome one_by_one(const std::vector<std::string>& lines, Parse parse) {
  Outcome outcome;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    try {
      outcome.records.push_back(to_text(parse(lines[at])));
    } catch (const MalformedRecord& error) {
      outcome.refusals.push_back(fmt::format("line {}: {}", at + 1, error.what()));
    }
  }
  return outcome;
}

MILLRACE_TEST_EVERY_SHAPE(Blocks);

TEST_P(Blocks, OfCsvGiveWhatEachRowGivesAlone) {
  const Csv<Shipment> format({.separator = ',', .decimal = '.', .header = false});
  const std::vector<std::string> lines = DamagedLines().make(format, ",x-.0 \xFF");
  expect_outcome(env, lines, format,
                 one_by_one(lines, [&](const std::string& line) { return Csv(format).parse(line); }));
}

/// Whether a source's calls take many rows depends on how fast it runs, so this makes those calls itself.
template <class T>
void expect_same_in_bulk(std::string_view header_line, const std::vector<std::string>& lines, CsvOptions options) {
  options.separator = ',';
  Csv<T> format(options);
  const std::string text = fmt::format("{}{}\n", header_line, fmt::join(lines, "\n"));
  const detail::Header header = format.header_reader()(text, true).value();
  std::string buffer;
  format.split_block(detail::PaddedText::copy_of(std::string_view(text).substr(header.length), buffer), header.layout);
  std::vector<T> records(lines.size());
  Outcome in_bulk;
  for (std::size_t row = 0; row < lines.size();) {
    try {
      const std::span<T> some = std::span(records).subspan(row, std::min<std::size_t>(40, lines.size() - row));
      for (const T& record : some.first(format.read_rows(row, some))) {
        in_bulk.records.push_back(to_text(record));
        ++row;
      }
    } catch (const MalformedRecord& error) {
      in_bulk.refusals.push_back(fmt::format("line {}: {}", ++row, error.what()));
    }
  }
  const Outcome alone = one_by_one(lines, [&](const std::string& line) { return format.parse(line); });
  ASSERT_THAT(alone.refusals, Not(IsEmpty()));
  EXPECT_EQ(in_bulk.records, alone.records);
  EXPECT_EQ(in_bulk.refusals, alone.refusals);
}

TEST(CsvRows, ThatAreReadTogetherStopBeforeAMalformedOne) {
  expect_same_in_bulk<Shipment>("", DamagedLines().make(Csv<Shipment>(), ",x-.0 \xFF"), {.header = false});
  std::vector<std::string> pairs(300);
  for (std::size_t row = 0; row < pairs.size(); ++row) pairs[row] = std::to_string(row) + (row % 17 == 5 ? ",x" : ",2");
  expect_same_in_bulk<std::map<std::string, int>>("a,b\n", pairs, {.header = true});
  expect_same_in_bulk<std::tuple<int, std::optional<int>>>("", pairs, {.header = false});
}

TEST_P(Blocks, OfJsonGiveWhatEachLineGivesAlone) {
  const std::vector<std::string> lines = DamagedLines().make(Json<Shipment>(), "\"\\{}[]:,-+.eE019 \tu\x01\x80");
  expect_outcome(env, lines, Json<Shipment>(),
                 one_by_one(lines, [](const std::string& line) { return Json<Shipment>().parse(line); }));
}

TEST(JsonScanner, AgreesWithSimdjsonOnNestedAndUnusedValues) {
  simdjson::dom::parser parser;
  for (const std::string& line : DamagedLines().make(Json<Shipment>(), "\"\\{}[]:,-+.eE019 \tud\x01\x80")) {
    const auto parse = [](const std::string& json) { return to_text(Json<Shipment>().parse(json)); };
    const simdjson::simdjson_result<simdjson::dom::element> tree = parser.parse(line);
    // simdjson also refuses a number that is too large, and half of a surrogate pair.
    if (tree.error() == simdjson::NUMBER_ERROR || tree.error() == simdjson::STRING_ERROR) continue;
    if (tree.error() != simdjson::SUCCESS) {
      EXPECT_THAT(error_of([&] { parse(line); }), HasSubstr("is not one whole JSON value")) << line;
    } else {
      EXPECT_EQ(one_by_one({line}, parse).records, one_by_one({simdjson::minify(tree)}, parse).records) << line;
    }
  }
}

TEST(Numbers, OfAnyLengthAreReadAsTheStandardLibraryReadsThem) {
  std::mt19937 random(9);
  const auto digits = [&](std::size_t count) {
    std::string made(1, static_cast<char>('1' + random() % 9));
    while (made.size() < count) made += static_cast<char>('0' + random() % 10);
    return made;
  };
  using Both = std::tuple<std::int64_t, double>;
  Csv<Both> points({.decimal = '.'});
  Csv<Both> commas({.separator = ';', .decimal = ','});
  for (int round = 0; round < 5000; ++round) {
    const std::string whole = (random() % 2 == 0 ? "-" : "") + digits(1 + random() % (round % 2 == 0 ? 5 : 18));
    const std::string fraction = digits(2 + random() % (round % 3 == 0 ? 20 : 4)).substr(1);
    const Both expected{std::stoll(whole), std::stod(fmt::format("{}.{}", whole, fraction))};
    ASSERT_EQ(points.parse(fmt::format("{0},{0}.{1}", whole, fraction)), expected);
    ASSERT_EQ(commas.parse(fmt::format("{0};{0},{1}", whole, fraction)), expected);
    const Shipment shipment = Json<Shipment>().parse(
        fmt::format(R"({{"id":{0},"weight":{0}.{1},"label":"","stops":[],"fees":{{}},"paid":true}})", whole, fraction));
    ASSERT_EQ(Both(shipment.id, shipment.weight.value_or(0)), expected);
  }
}

TEST_P(Blocks, EndOnlyBetweenRowsWhateverTheQuotesHold) {
  constexpr std::array kPieces{"\"", "\n", ",", "\",\"", "\n\"", "\"\n", " ", "a"};
  using Cells = std::tuple<std::string, std::string>;
  std::mt19937 random(4);
  const auto cell = [&] {
    std::string made;
    for (std::size_t left = random() % 500 == 0 ? 9000 : random() % 5; left > 0; --left)
      made += kPieces[random() % kPieces.size()];
    return made;
  };
  const Csv<Cells> format({.separator = ',', .header = false});
  std::vector<Cells> rows(8000);
  std::vector<std::uint64_t> first_lines;
  std::string text;
  std::uint64_t line = 1;
  for (Cells& row : rows) {
    row = {cell(), cell() + 'z'};
    std::string written;
    format.write(row, written);
    first_lines.push_back(
        std::exchange(line, line + 1 + static_cast<std::uint64_t>(std::ranges::count(written, '\n'))));
    text += written + '\n';
  }
  const Folder folder;
  const auto read = results(env, env.read(folder.write("in.csv", text), with_position(format)));
  ASSERT_EQ(read.size(), rows.size());
  for (std::size_t at = 0; at < rows.size(); ++at)
    ASSERT_EQ(std::pair(read[at].line, read[at].value), std::pair(first_lines[at], rows[at]));
}

}  // namespace
}  // namespace millrace::test
