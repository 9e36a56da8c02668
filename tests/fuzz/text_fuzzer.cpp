// A libFuzzer target for the parsing of CSV, JSON and times that Millrace does itself. docs/architecture.md says how to
// run it.

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/time.hpp>
#include <millrace/operators/formats/csv.hpp>
#include <millrace/operators/formats/json.hpp>
#include <millrace/operators/formats/json_tokens.hpp>
#include <millrace/operators/formats/time_parser.hpp>

#include <simdjson.h>

#include <cstdlib>
#include <map>

namespace {

using namespace millrace;
using namespace millrace::detail;

struct Entry {
  std::string a;
  std::optional<double> b;
  std::optional<std::int64_t> c;
  std::optional<Timestamp> d;
};
MILLRACE_RECORD(Entry, a, b, c, d)

void require(bool condition) {
  if (!condition) std::abort();
}

template <class Action>
void ignoring_errors(Action action) try {
  action();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): refusing bad input is right
}

/// Wherever a read ends, the block cut from it must hold the same rows as the whole text starts with.
template <class T>
void check_csv(std::string_view text, std::size_t cut) {
  Csv<T> format;
  const std::optional<Header> header = format.header_reader()(text, true);
  require(header && header->length <= text.size());
  text.remove_prefix(header->length);
  std::string buffer;
  const auto rows_of = [&](std::string_view part) {
    const auto rows = format.split_block(PaddedText::copy_of(part, buffer), header->layout);
    return std::vector<std::string>(rows.begin(), rows.end());
  };
  const std::vector<std::string> block = rows_of(text.substr(0, header->layout->end_of_last(text.substr(0, cut)) + 1));
  const std::vector<std::string> whole = rows_of(text);
  require(block.size() <= whole.size() && std::equal(block.begin(), block.end(), whole.begin()));
  for (std::size_t row = 0; row < whole.size(); ++row) {
    std::string in_block = "refused";
    std::string alone = in_block;
    T record{};
    ignoring_errors([&] { in_block = format.read_rows(row, {&record, 1}) == 1 ? to_text(record) : ""; });
    ignoring_errors([&] { alone = to_text(format.parse(whole[row])); });
    require(in_block == alone);
  }
}

/// Abseil must agree on every time that it can also read.
void check_time(std::string_view text) {
  const Moment ours = TimeParser({}).parse(text);
  const Moment theirs = TimeParser({.format = "%Y-%m-%dT%H:%M:%E*S%Ez"}).parse(text);
  require(ours.seconds == theirs.seconds);
}

/// All that simdjson accepts is JSON, and only JSON gives a record.
void check_json(std::string_view text) {
  bool is_json = false;
  ignoring_errors([&] {
    require_json(text);
    is_json = true;
  });
  simdjson::dom::parser parser;
  require(is_json || parser.parse(text.data(), text.size()).error() != simdjson::SUCCESS);
  ignoring_errors([&] { Json<Entry>::header_reader()(text, false); });
  Json<Entry>().parse(text);
  require(is_json || text.starts_with('\0'));
}

/// The records of a JSON file do not depend on where a read ends.
void check_framing(std::string_view text, std::size_t cut) {
  const auto framed = [text](std::size_t first) {
    std::string out;
    const std::unique_ptr<TextFilter> framer = JsonValues<Entry>::framer();
    framer->append(text.substr(0, first), out);
    framer->append(text.substr(first), out);
    framer->finish(out);
    return out;
  };
  require(framed(0) == framed(std::min(cut, text.size())));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size < 2) return 0;
  const std::string_view text(data + 2, size - 2);
  const auto cut = static_cast<unsigned char>(data[1]);
  ignoring_errors([&] {
    if (data[0] == 'r') check_csv<Entry>(text, cut);
    if (data[0] == 'm') check_csv<std::map<std::string, std::string>>(text, cut);
    if (data[0] == 'p') check_csv<std::tuple<std::string, int>>(text, cut);
    if (data[0] == 't') check_time(text);
    if (data[0] == 'j') check_json(text);
    if (data[0] == 'f') check_framing(text, cut);
  });
  return 0;
}
