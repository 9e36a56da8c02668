#include <millrace/operators/formats/csv/header.hpp>

#include <millrace/engine/base/configuration.hpp>
#include <millrace/operators/formats/csv/row_ends.hpp>
#include <millrace/operators/formats/values.hpp>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace millrace::detail {
namespace {

using Kind = Shape::Kind;

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kMostTitleRows = 20;

/// A header that names a record's fields cannot be mistaken, so it is looked for further down.
constexpr std::size_t kMostRowsAboveNames = 200;

/// One row of the file, cut at one of the separators that it might use.
struct CandidateRow {
  char separator = ',';
  std::vector<std::string> cells{};  // Trimmed.
  std::string_view text{};
  bool padded = false;
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t filled() const { return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, "")); }
};

bool starts_with_digit(std::string_view cell) {
  return cell.find_first_of("0123456789") < 2 && cell.find_first_not_of("+-.0123456789") > 0;
}

/// The letters of any script. Beyond ASCII, it leaves out only the blocks that hold currencies, dashes and other
/// symbols.
std::size_t count_letters(std::string_view text) {
  constexpr std::string_view kSymbolLeads = "\xC2\xE2\xEF";
  return static_cast<std::size_t>(std::ranges::count_if(text, [=](char byte) {
    const auto code = static_cast<unsigned char>(byte);
    return absl::ascii_isalpha(code) || (code >= 0xC0 && !kSymbolLeads.contains(byte));
  }));
}

/// Whether a cell is like `price`, `pm2.5` or `Sales 2024`, and not a value in a wrong form, like `$1.50` or `EUR2`.
bool is_name(std::string_view cell, Kind kind) {
  constexpr std::size_t kLongestUnit = 3;
  const std::size_t letters = count_letters(cell);
  if (double number = 0; letters == 0 || parse_setting(cell, number) || means_no_value(cell)) return false;
  if (starts_with_digit(cell) || (cell.starts_with('#') && cell.find_first_of("!?") != kNone))
    return false;  // Or #DIV/0!
  const std::size_t digit = cell.find_first_of("0123456789");
  if (digit == kNone || (letters > kLongestUnit && kind != Kind::time)) return true;
  const bool is_currency = digit == kLongestUnit && std::ranges::all_of(cell.substr(0, digit), absl::ascii_isupper);
  return !is_currency && count_letters(cell.substr(0, digit)) > 0 &&
         !std::string_view(" -/$").contains(cell[digit - 1]);
}

bool is_number(const Shape& shape) {
  return shape.kind == Kind::optional ? is_number(*shape.element())
                                      : shape.kind == Kind::integer || shape.kind == Kind::floating;
}

std::string_view first_cell_of(std::string_view text, char separator) {
  return text.substr(0, text.find_first_of(std::string{separator, '\r', '\n'}));
}

class HeaderSearch {
 public:
  HeaderSearch(const Shape& record, const CsvOptions& options, std::string_view start, bool complete)
      : record_(record),
        options_(options),
        columns_(columns_of(record)),
        text_(start),
        complete_(complete),
        separator_(options.separator) {}

  std::optional<Header> run() {
    for (std::size_t line = 0; line < options_.skip_lines; ++line) {
      const std::size_t newline = text_.find('\n', at_);
      if (newline == kNone && !complete_) return std::nullopt;
      at_ = newline == kNone ? text_.size() : newline + 1;
    }
    if (record_.kind == Kind::map) return by_appearance();
    return record_.kind == Kind::record && options_.header.value_or(true) ? by_names() : by_position();
  }

 private:
  /// The header is the first row that names every column that is not optional.
  std::optional<Header> by_names() {
    std::optional<CandidateRow> best;
    const auto rank = [this](const CandidateRow& row) { return std::pair(named_columns(row), row.filled()); };
    for (std::size_t rows = 0; rows <= kMostRowsAboveNames;) {
      const std::optional<CandidateRow> row = next_row(rank);
      if (!row && !complete_ && rows <= kMostTitleRows) return std::nullopt;
      if (!row) break;
      if (!row->text.starts_with('#')) ++rows;
      if (missing_columns(*row).empty() && named_columns(*row) > 0) return named_layout(*row);
      if (!best || rank(*row).first > rank(*best).first) best = row;
    }
    if (!best) return plain_layout({.end = text_.size()}, false);
    const std::vector<std::string> missing = missing_columns(*best);
    throw Error(
        "its header has no column \"{}\"; it has {}. Rename the field with MILLRACE_FIELD_NAME, make it a "
        "std::optional, or set the option header to false. If the header is further down, set skip_lines.",
        missing.empty() ? columns_.front().name : missing.front(),
        excerpt(fmt::format("{}", fmt::join(best->cells, ", "))));
  }

  /// With no names to look for, a title is a row with one cell, and the header is the first with more.
  std::optional<Header> by_appearance() {
    if (!options_.header.value_or(true)) throw Error("a map takes its keys from the header. Read a tuple instead.");
    std::optional<CandidateRow> first;
    for (std::size_t rows = 0; rows <= kMostTitleRows; ++rows) {
      const std::optional<CandidateRow> row = next_row(&CandidateRow::filled);
      if (!row && !complete_) return std::nullopt;
      if (!row) break;
      if (!first) first = row;
      if (options_.skip_lines > 0) break;
      if (row->filled() < 2) continue;
      if (rows == 0) return map_layout(*row);
      // It may be a value in a file of one column, unless the rows below are as wide.
      const std::optional<CandidateRow> below = read_row(row->end, row->separator);
      if (!below) return std::nullopt;
      if (below->cells.size() < row->cells.size()) break;
      if (std::ranges::none_of(row->cells, starts_with_digit)) return map_layout(*row);
      throw Error(
          "its first row has one cell, and {} may be the header below a title, or not. Set the option skip_lines.",
          excerpt(row->cells.front()));
    }
    return first ? map_layout(*first) : plain_layout({.end = text_.size()}, false);
  }

  std::optional<Header> by_position() {
    const auto fits = [this](const CandidateRow& row) {
      const bool enough = row.cells.size() >= columns_.size() && row.filled() <= columns_.size();
      return enough ? kNone : row.filled();
    };
    std::optional<CandidateRow> first;
    std::optional<CandidateRow> row;
    for (std::size_t rows = 0; rows <= kMostTitleRows; ++rows) {
      row = next_row(fits);
      if (!row && !complete_) return std::nullopt;
      if (!first) first = row;
      if (!row || !may_be_title(*row)) break;
    }
    if (!first) return plain_layout({.end = text_.size()}, false);
    if (!row || may_be_title(*row)) return plain_layout(*first, options_.header.value_or(false));
    if (options_.header.value_or(looks_like_header(*row))) return plain_layout(*row, true);
    // With no header below them, rows that look like titles may be damaged records, and are reported as such.
    first->separator = row->separator;
    return plain_layout(*first, false);
  }

  bool may_be_title(const CandidateRow& row) const {
    const auto required = static_cast<std::size_t>(std::ranges::count(columns_, false, &Column::optional));
    if (row.cells.size() < columns_.size() || is_doubtful_comment(row)) return true;
    // A spreadsheet pads its title with separators. Rows that are surely records must not wait for more input.
    const auto is_text = [](const Column& column) { return column.shape->kind == Kind::text; };
    return row.filled() < std::min<std::size_t>(2, required) && !std::ranges::all_of(columns_, is_text);
  }

  bool is_doubtful_comment(const CandidateRow& row) const { return !options_.comment && looks_like_comment(row.text); }

  /// Whether the row has a name wherever the record has a number or a time.
  bool looks_like_header(const CandidateRow& row) const {
    bool any = false;
    for (std::size_t index = 0; index < std::min(columns_.size(), row.cells.size()); ++index) {
      const Kind kind = columns_[index].shape->kind;
      if (kind != Kind::integer && kind != Kind::floating && kind != Kind::time) continue;
      if (!is_name(row.cells[index], kind)) return false;
      any = true;
    }
    return any;
  }

  /// The next row that is not blank, cut at the separator that `rank` likes best.
  template <class Rank>
  std::optional<CandidateRow> next_row(Rank rank) {
    while (at_ < text_.size()) {
      if (skip_remark()) continue;
      std::optional<CandidateRow> best;
      for (const char separator : separator_ != 0 ? std::string(1, separator_) : ",;\t|") {
        std::optional<CandidateRow> row = read_row(at_, separator);
        if (row && (!best || std::invoke(rank, *row) > std::invoke(rank, *best))) best = std::move(row);
      }
      if (!best) break;
      at_ = best->end;
      if (best->filled() > 0 || (record_.kind == Kind::tuple && best->cells.size() > 1)) return best;
    }
    return std::nullopt;
  }

  /// Passes over a comment, or a line such as `sep=;`, by which Excel is told the separator.
  bool skip_remark() {
    constexpr std::string_view kHint = "sep=";
    const std::size_t end = text_.find('\n', at_);
    if (end == kNone) return false;
    std::string_view line = text_.substr(at_, end - at_);
    if (line.ends_with('\r')) line.remove_suffix(1);
    const bool is_hint = line.size() == kHint.size() + 1 && same_name(line.substr(0, kHint.size()), kHint);
    if (is_hint && separator_ == 0 && line.back() != '"') separator_ = line.back();
    if (!is_hint && (options_.comment.value_or(0) == 0 || !line.starts_with(*options_.comment))) return false;
    at_ = end + 1;
    return true;
  }

  std::optional<CandidateRow> read_row(std::size_t begin, char separator) {
    const std::string_view rest = text_.substr(begin);
    const CsvSyntax syntax{separator, options_.quoting.value_or(true)};
    const std::size_t length = syntax.has_quotes ? RowEnds(separator).first(rest, complete_) : rest.find('\n');
    if (length == kNone && !complete_) return std::nullopt;
    std::string_view line = rest.substr(0, length);
    CandidateRow row{.separator = separator, .begin = begin, .end = std::min(text_.size(), begin + line.size() + 1)};
    if (line.ends_with('\r')) line.remove_suffix(1);
    row.text = line;
    try {
      rows_.split_row(line, syntax);
      const CsvRows::Row cells = rows_[0];
      for (std::size_t index = 0; index < cells.size(); ++index) {
        const Cell cell = cells[index];
        row.cells.emplace_back(trimmed(cell.text));
        row.padded = row.padded || (!cell.quoted && row.cells.size() > 1 && cell.text.starts_with(' '));
      }
    } catch (const MalformedRecord&) {
      row.cells = {std::string(line)};
    }
    return row;
  }

  /// A cell that has exactly the name of one column is not taken for another.
  std::size_t find_cell(const CandidateRow& row, const std::string& name) const {
    const auto is_respelt = [&](const std::string& cell) {
      return same_name(cell, name) && !std::ranges::contains(columns_, cell, &Column::name);
    };
    auto found = std::ranges::find(row.cells, name);
    if (found == row.cells.end()) found = std::ranges::find_if(row.cells, is_respelt);
    return found == row.cells.end() ? CsvLayout::kAbsent : static_cast<std::size_t>(found - row.cells.begin());
  }

  std::size_t named_columns(const CandidateRow& row) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        columns_, [&](const Column& column) { return find_cell(row, column.name) != CsvLayout::kAbsent; }));
  }

  std::vector<std::string> missing_columns(const CandidateRow& row) const {
    std::vector<std::string> missing;
    for (const Column& column : columns_) {
      if (!column.optional && find_cell(row, column.name) == CsvLayout::kAbsent) missing.push_back(column.name);
    }
    return missing;
  }

  static void require_unique(const CandidateRow& header, const std::string& name) {
    if (std::ranges::count(header.cells, name) > 1)
      throw Error("its header has two columns {}. Rename one.", excerpt(name));
  }

  Header named_layout(const CandidateRow& header) {
    const std::shared_ptr<CsvLayout> layout = layout_below(header);
    layout->names = layout->header;
    layout->fewest_cells = 2;  // A row of one cell is more likely a title or a footer.
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const std::size_t cell = layout->cell_for[index] = find_cell(header, columns_[index].name);
      if (cell == CsvLayout::kAbsent) continue;
      require_unique(header, header.cells[cell]);
      layout->fewest_cells = std::max(layout->fewest_cells, cell + 1);
    }
    sample_numbers(*layout, header.end);
    return {layout, header.end};
  }

  Header map_layout(const CandidateRow& header) {
    if (is_doubtful_comment(header))
      throw Error("{} may be a comment or the header. Set the option comment to '#', or to 0.", excerpt(header.text));
    const std::shared_ptr<CsvLayout> layout = layout_below(header);
    layout->names = layout->header;
    layout->fewest_cells = layout->names.size();
    std::set<std::string_view> seen;
    for (const std::string& name : layout->names) {
      if (!is_utf8(name)) throw Error("its header is not UTF-8. Set ReadOptions::encoding, such as to windows-1252.");
      if (!seen.insert(name).second) require_unique(header, name);
    }
    sample_numbers(*layout, header.end);
    return {layout, header.end};
  }

  Header plain_layout(const CandidateRow& first, bool is_header) {
    const std::shared_ptr<CsvLayout> layout = is_header ? layout_below(first) : file_layout(first.separator);
    sample_numbers(*layout, first.begin);
    return {layout, is_header || first.cells.empty() ? first.end : first.begin};
  }

  std::shared_ptr<CsvLayout> layout_below(const CandidateRow& header) const {
    std::shared_ptr<CsvLayout> layout = file_layout(header.separator);
    layout->header = header.cells;
    while (!layout->header.empty() && layout->header.back().empty()) layout->header.pop_back();
    layout->padded = header.padded;
    if (header.begin > 0) layout->title = first_cell_of(trimmed(text_), header.separator);
    // In a list of words, one may well be the same as the header.
    const bool is_list_of_words =
        layout->header.size() == 1 && (record_.kind == Kind::map || columns_.front().shape->kind == Kind::text);
    if (!is_list_of_words) layout->syntax.header = header.text;
    return layout;
  }

  std::shared_ptr<CsvLayout> file_layout(char separator) const {
    auto layout = std::make_shared<CsvLayout>(record_, options_, separator);
    layout->doubts_comments = !options_.comment;
    layout->doubts_quotes = !options_.quoting && separator == '\t';
    return layout;
  }

  void sample_numbers(CsvLayout& layout, std::size_t begin) {
    // Only numbers tell how numbers are written. An address such as 192.168.100.200 would mislead.
    std::vector<std::size_t> numeric;
    for (std::size_t index = 0;
         record_.kind == Kind::map && is_number(*record_.element()) && index < layout.names.size(); ++index)
      numeric.push_back(index);
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      if (is_number(*columns_[index].shape)) numeric.push_back(layout.cell_for[index]);
    }
    if (numeric.empty() || begin >= std::min(text_.size(), kSampleBytes)) return;
    std::string_view sample = text_.substr(begin, kSampleBytes - begin);
    if (!complete_ || text_.size() > kSampleBytes) sample = sample.substr(0, layout.end_of_last(sample) + 1);
    std::string buffer;
    rows_.split_block(PaddedText::copy_of(sample, buffer), layout.syntax);
    for (std::size_t row = 0; row < rows_.texts().size(); ++row) observe(rows_[row], numeric, layout.numbers);
  }

  static void observe(const CsvRows::Row& row, std::span<const std::size_t> cells, NumberStyle& numbers) try {
    row.check_quotes();
    for (const std::size_t cell : cells) {
      if (cell < row.size()) numbers.observe(trimmed(row[cell].text));
    }
  } catch (const MalformedRecord&) {  // NOLINT(bugprone-empty-catch): it is reported when the row is parsed
  }

  const Shape& record_;
  const CsvOptions& options_;
  std::vector<Column> columns_;
  std::string_view text_;
  bool complete_;
  char separator_;  // 0 unless the user or the file states it.
  std::size_t at_ = 0;
  CsvRows rows_;
};

}  // namespace

CsvLayout::CsvLayout(const Shape& record, const CsvOptions& options, char separator)
    : syntax{separator, options.quoting.value_or(true), options.comment.value_or(0)},
      numbers(options.decimal, separator) {
  const std::vector<Column> columns = columns_of(record);
  for (const Column& column : columns) {
    cell_for.push_back(names.size());
    names.push_back(column.name);
  }
  fewest_cells = names.size();
  syntax.skips_bare_separators = !std::ranges::all_of(columns, &Column::optional);
}

std::size_t CsvLayout::end_of_last(std::string_view text) const {
  return syntax.has_quotes ? RowEnds(syntax.separator).last(text) : Layout::end_of_last(text);
}

/// A file goes on under this header if its first line has enough cells, and resembles neither the header nor its title.
bool CsvLayout::goes_on_with(std::string_view line) const try {
  const bool is_remark = (syntax.comment != 0 && line.starts_with(syntax.comment)) || looks_like_comment(line);
  if (header.empty() || is_remark || (!title.empty() && first_cell_of(line, syntax.separator) == title)) return false;
  CsvRows rows;
  rows.split_row(line, syntax);
  const CsvRows::Row row = rows[0];
  std::size_t known_names = 0;
  for (std::size_t index = 0; index < row.size(); ++index) {
    const auto is_same = [cell = row[index].text](const std::string& name) {
      return !name.empty() && same_name(name, cell);
    };
    if (index < header.size() && is_same(header[index])) return false;
    if (std::ranges::any_of(header, is_same)) ++known_names;
  }
  return 2 * known_names <= row.size() && row.size() >= std::min(fewest_cells, names.size());
} catch (const MalformedRecord&) {
  return true;  // A quoted cell goes on in the next line, as it hardly would in a header.
}

std::optional<Header> read_csv_header(const Shape& record, const CsvOptions& options, std::string_view start,
                                      bool complete) {
  return HeaderSearch(record, options, start, complete).run();
}

}  // namespace millrace::detail
