#include <millrace/operators/formats/csv/writer.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/csv/header.hpp>

namespace millrace::detail {
namespace {

constexpr std::size_t kAbsent = std::string_view::npos;

/// A spreadsheet reads a cell as a formula if it starts with one of `=+-@`. Of the last three, only those that go on to
/// compute or call something can do harm: a phone number, a dash or a handle is left as it is.
bool is_formula(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  if (start == kAbsent || start + 1 == text.size()) return false;
  const std::string_view rest = text.substr(start + 1);
  if (text[start] == '=') return true;
  if (text[start] == '@') return rest.find_first_of("(|") != kAbsent;
  if (text[start] != '+' && text[start] != '-') return false;
  if (rest.find_first_not_of("0123456789 ().,-") == kAbsent) return false;
  const std::size_t row = rest.find_first_not_of("$ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
  const bool is_reference = row > 0 && row <= 4 && rest.find_first_not_of("0123456789", row) == kAbsent;
  return is_reference || rest.find_first_of("(|!+*/^&=<>") != kAbsent;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t quote = 0; (quote = text.find('"')) != kAbsent; text.remove_prefix(quote + 1))
    out.append(text.substr(0, quote + 1)) += '"';
  out.append(text) += '"';
}

}  // namespace

CsvWriter::CsvWriter(CsvOptions options)
    : options_(std::move(options)),
      separator_(options_.separator != 0 ? options_.separator : ','),
      plain_scalars_(options_.decimal != ',' && std::string_view(",;\t|").contains(separator_)) {}

std::string CsvWriter::header(const std::vector<std::string>& names, bool is_named, bool is_map) const {
  const std::vector<std::string>& chosen = options_.columns.empty() ? names : options_.columns;
  if (is_map && chosen.empty())
    throw Error("write_csv cannot know a map's keys before it writes the header. List them in the option columns.");
  if (!is_map && chosen.size() != names.size())
    throw Error("the option columns has {} names, but the record has {} columns.", chosen.size(), names.size());
  std::string row;
  if (!options_.header.value_or(is_named || !options_.columns.empty())) return row;
  for (const std::string& name : chosen) append_cells(row, name);
  row.back() = '\n';
  return row;
}

void CsvWriter::append_text_cell(std::string& out, std::string_view text) const {
  // Any usual separator is quoted, since a spreadsheet in another locale would start a new cell there.
  static constexpr auto kSpecial = [] {
    std::array<std::uint8_t, 256> kinds{};
    for (const char letter : std::string_view("\"\r\n,;\t|")) kinds[static_cast<unsigned char>(letter)] = 1;
    std::fill(kinds.begin() + 0x80, kinds.end(), 2);
    return kinds;
  }();
  unsigned found = text.empty() || text.front() == ' ' || text.back() == ' ' ? 1 : 0;
  for (const char letter : text) found |= kSpecial[static_cast<unsigned char>(letter)];
  if ((found & 2) != 0 && !is_utf8(text)) throw_not_utf8(text);
  if (!text.empty() && text.front() <= '@' && options_.escape_formulas && is_formula(text))
    return append_text_cell(out, "'" + std::string(text));
  const bool may_be_comment =
      !text.empty() && (options_.comment ? text.front() == *options_.comment : looks_like_comment(text));
  const bool needs_quotes = (found & 1) != 0 || (!plain_scalars_ && text.contains(separator_)) || may_be_comment ||
                            text.starts_with(kByteOrderMark);
  if (needs_quotes) {
    append_special(out, text);
  } else {
    out += text;
  }
}

void CsvWriter::append_special(std::string& out, std::string_view text) const {
  if (options_.quoting.value_or(true)) return append_quoted(out, text);
  if (text.find_first_of(std::string{separator_, '\r', '\n'}) != kAbsent)
    throw Error("{} holds the separator or a line end, and so needs the option quoting.", excerpt(text));
  out += text;
}

void CsvWriter::respell_scalar(std::string& out, std::size_t begin, bool is_floating) const {
  std::string cell = out.substr(begin);
  out.resize(begin);
  if (is_floating && options_.decimal == ',') std::ranges::replace(cell, '.', ',');
  if (cell.contains(separator_)) {
    append_special(out, cell);
  } else {
    out += cell;
  }
}

void CsvWriter::throw_unlisted_key(const std::string& record) {
  throw Error("{} has a key that the option columns does not list. Add it there.", excerpt(record));
}

}  // namespace millrace::detail
