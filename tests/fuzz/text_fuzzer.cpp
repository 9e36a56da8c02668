// A libFuzzer target for the splitting and time parsing that Millrace does itself. docs/architecture.md says how to run
// it.

#include <millrace/engine/core/error.hpp>
#include <millrace/engine/core/time.hpp>
#include <millrace/operators/formats/csv.hpp>
#include <millrace/operators/formats/csv/rows.hpp>
#include <millrace/operators/formats/json.hpp>
#include <millrace/operators/formats/time_parser.hpp>

#include <cstdlib>
#include <map>

namespace {

using namespace millrace;
using namespace millrace::detail;

constexpr std::size_t kNone = std::string_view::npos;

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

std::vector<std::string_view> rows_of(std::string_view text, const Layout& layout) {
  std::vector<std::string_view> rows;
  for (; !text.empty(); text.remove_prefix(std::min(rows.back().size() + 1, text.size())))
    rows.push_back(text.substr(0, layout.end_of_first(text)));
  return rows;
}

/// Wherever a read ends, the block cut from it must hold the same rows as the whole text starts with.
template <class T>
void check_csv(std::string_view text, std::size_t cut) {
  Csv<T> format;
  const std::optional<Header> header = format.header_reader()(text, true);
  require(header && header->length <= text.size());
  text.remove_prefix(header->length);
  const std::vector<std::string_view> whole = rows_of(text, *header->layout);
  const std::size_t end = header->layout->end_of_last(text.substr(0, cut));
  const std::vector<std::string_view> block = rows_of(text.substr(0, end == kNone ? 0 : end + 1), *header->layout);
  require(block.size() <= whole.size() && std::equal(block.begin(), block.end(), whole.begin()));
  format.use_layout(header->layout);
  for (const std::string_view row : whole) ignoring_errors([&] { format.parse(row); });
}

/// Abseil must agree on every time that it can also read.
void check_time(std::string_view text) {
  const Moment ours = TimeParser({}).parse(text);
  const Moment theirs = TimeParser({.format = "%Y-%m-%dT%H:%M:%E*S%Ez"}).parse(text);
  require(ours.seconds == theirs.seconds);
}

/// A leading tab sends a text past the short cut, to simdjson.
void check_json(std::string_view text) {
  std::string quick = "refused";
  std::string full = quick;
  ignoring_errors([&] { quick = to_text(Json<Entry>().parse(text)); });
  ignoring_errors([&] { full = to_text(Json<Entry>().parse("\t" + std::string(text))); });
  require(quick == full);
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
  });
  return 0;
}
