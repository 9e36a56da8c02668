#include <millrace/operators/formats/csv/reader.hpp>

#include <millrace/engine/base/error.hpp>
#include <millrace/operators/formats/csv/header.hpp>
#include <millrace/operators/formats/csv/rows.hpp>
#include <millrace/operators/formats/json_reader.hpp>
#include <millrace/operators/formats/time_parser.hpp>
#include <millrace/operators/formats/values.hpp>

#include <absl/strings/str_split.h>

#include <algorithm>
#include <utility>

namespace millrace::detail {
namespace {

using Kind = Shape::Kind;

bool parse_boolean(std::string_view text) {
  for (const std::string_view word : {"true", "1", "yes", "t", "y"}) {
    if (same_name(text, word)) return true;
  }
  for (const std::string_view word : {"false", "0", "no", "f", "n"}) {
    if (same_name(text, word)) return false;
  }
  throw MalformedRecord("{} is neither true nor false", excerpt(text));
}

/// Consecutive rows of a block. It shrinks to leave out a malformed one and all after it.
struct Slice {
  CsvRows& rows;
  std::size_t first;
  std::size_t count;
};

/// Calls `visit(row, index in the slice)`. Throws MalformedRecord only for the first row, and for a later one cuts the
/// slice short.
template <class Visit>
[[gnu::flatten]] void for_each_row(Slice& slice, Visit visit) {
  const auto [rows, first, count] = slice;
  std::size_t at = 0;
  try {
    for (; at < count; ++at) visit(rows[first + at], at);
  } catch (const MalformedRecord&) {
    if (at == 0) throw;
    slice.count = at;
  }
}

std::size_t count_columns(const Shape& shape) {
  if (!is_nested(shape)) return 1;
  if (shape.kind == Kind::optional) return count_columns(*shape.element());
  std::size_t count = 0;
  for (const Shape::Field& field : shape.fields) count += count_columns(*field.shape);
  return count;
}

std::string_view filled(Cell cell) {
  const std::string_view text = trimmed(cell.text);
  if (text.empty()) throw MalformedRecord("the cell is empty, which only a std::optional field allows");
  return text;
}

}  // namespace

/// Works a column at a time, so that each loop does one thing to many cells.
class CsvReader::Parser {
 public:
  using Row = CsvRows::Row;

  explicit Parser(const CsvOptions& options) : times_(options.time), json_(options.time) {}

  std::size_t read(Slice slice, const Shape& shape, Targets records) {
    if (slice.rows.has_hash_rows() || !slice.rows.are_plain(slice.first, slice.count, layout->names.size()))
      check_rows(slice);
    if (shape.kind == Kind::map) {
      read_maps(slice, shape, records);
    } else {
      read_columns(slice, layout->cell_for.data(), shape, records);
    }
    return slice.count;
  }

  std::shared_ptr<const CsvLayout> layout;
  CsvRows block;
  CsvRows lone_row;

 private:
  [[gnu::noinline]] void check_rows(Slice& slice) const {
    const std::size_t width = layout->names.size();
    if (layout->doubts_quotes && slice.rows.has_quotes())
      for_each_row(slice, [&](const Row& row, std::size_t /*at*/) { check_swallowed_rows(row.text()); });
    if (layout->doubts_comments && slice.rows.has_hash_rows())
      for_each_row(slice, [&](const Row& row, std::size_t /*at*/) { check_comment(row); });
    for_each_row(slice, [&](const Row& row, std::size_t /*at*/) {
      if (!row.is_utf8()) throw_not_utf8(row.text());
      row.check_quotes();
      if (row.size() != width) check_width(row);
    });
  }

  [[noreturn, gnu::noinline]] static void throw_not_utf8(std::string_view row) {
    throw MalformedRecord("{} is not UTF-8 (see ReadOptions::encoding)", excerpt(row));
  }

  /// Many files with tabs have no quoting, and a stray quote in one then joins rows that are each whole.
  [[gnu::noinline]] void check_swallowed_rows(std::string_view row) const {
    if (layout->names.size() < 2 || !row.contains('\n')) return;
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(row.data(), row.size()), '\n', absl::SkipWhitespace())) {
      if (std::cmp_less(std::ranges::count(line, '\t') + 1, layout->fewest_cells)) return;
    }
    throw MisreadInput(
        "a quote in {} joins lines that each look like a whole row. Set the option quoting to false, or to true if "
        "they are one.",
        excerpt(row));
  }

  [[gnu::noinline]] void check_comment(Row row) const {
    const bool is_comment =
        looks_like_comment(row.text()) || row.size() < std::min(layout->fewest_cells, layout->names.size());
    if (!row.text().starts_with('#') || !is_comment) return;
    throw MalformedRecord("{} looks like a comment, and the option comment is neither '#' nor 0", excerpt(row.text()));
  }

  [[gnu::noinline]] void check_width(Row row) const {
    const std::size_t width = layout->names.size();
    std::size_t cells = row.size();
    while (cells > width && trimmed(row[cells - 1].text).empty()) --cells;
    if (cells == width || (cells < width && cells >= layout->fewest_cells)) return;
    if (cells < width && cells > 1)
      throw MalformedRecord("the row has {} cells where {} are expected, and ends before the column {}", cells, width,
                            excerpt(layout->names[layout->fewest_cells - 1]));
    throw MalformedRecord("the row has {} cells where {} are expected (see the options separator and skip_lines)",
                          row.size(), width);
  }

  void read_maps(Slice& slice, const Shape& shape, Targets maps) {
    for_each_row(slice, [&](const Row& /*row*/, std::size_t at) {
      Slice one{slice.rows, slice.first + at, 1};
      shape.clear(maps[at]);
      for (std::size_t cell = 0; cell < layout->names.size(); ++cell)
        read_column(one, cell, *shape.element(), {shape.add(maps[at], layout->names[cell])});
    });
  }

  /// `cells` has the cell for each column, from this value's first on. Returns the rest.
  [[gnu::noinline]] const std::size_t* read_columns(Slice& slice, const std::size_t* cells, const Shape& shape,
                                                    Targets targets) {
    if (!is_nested(shape)) {
      read_column(slice, *cells, shape, targets);
      return cells + 1;
    }
    if (shape.kind == Kind::optional) return read_optional_records(slice, cells, shape, targets);
    for (const Shape::Field& field : shape.fields)
      cells = read_columns(slice, cells, *field.shape, {field.in(targets.first), targets.stride});
    return cells;
  }

  /// An optional nested record is absent if all its cells are empty.
  const std::size_t* read_optional_records(Slice& slice, const std::size_t* cells, const Shape& shape,
                                           Targets targets) {
    const std::size_t* const end = cells + count_columns(shape);
    for_each_row(slice, [&](const Row& row, std::size_t at) {
      if (std::all_of(cells, end, [&](std::size_t cell) { return is_absent(row, cell, Kind::text); }))
        return shape.clear(targets[at]);
      Slice one{slice.rows, slice.first + at, 1};
      read_columns(one, cells, *shape.element(), {shape.add(targets[at], {})});
    });
    return end;
  }

  /// For a text, `""` is an empty value, and only a bare empty cell is none.
  [[gnu::noinline]] bool is_absent(Row row, std::size_t index, Kind kind) const {
    if (index == CsvLayout::kAbsent) return true;
    const Cell cell = row[index];
    if (kind == Kind::text || kind == Kind::bytes) return !cell.quoted && text_of(cell).empty();
    return trimmed(cell.text).empty() || (kind != Kind::enumeration && means_no_value(cell.text));
  }

  std::string_view text_of(Cell cell) const { return layout->padded && !cell.quoted ? trimmed(cell.text) : cell.text; }

  [[gnu::noinline]] void read_column(Slice& slice, std::size_t index, const Shape& declared, Targets targets) {
    if (index == CsvLayout::kAbsent && declared.kind != Kind::optional)
      throw MalformedRecord("the header has only some of the columns of a nested record");
    const Shape* shape = &declared;
    while (shape->kind == Kind::optional) shape = shape->element();
    const auto store_each = [&](auto store) {
      if (shape == &declared)
        return for_each_row(slice, [=](const Row& row, std::size_t at) { store(row[index], targets[at]); });
      for_each_row(slice, [&](const Row& row, std::size_t at) {
        if (is_absent(row, index, declared.element()->kind)) return declared.clear(targets[at]);
        void* value = targets[at];
        for (const Shape* outer = &declared; outer != shape; outer = outer->element()) value = outer->add(value, {});
        store(row[index], value);
      });
    };
    try {
      with_store_for(*shape, store_each);
    } catch (const MalformedRecord& error) {
      throw_at(fmt::format("column \"{}\"", layout->names[index]), error);
    }
  }

  /// Calls `use(store)`, where `store(cell, target)` sets a value of that shape.
  template <class Use>
  void with_store_for(const Shape& shape, Use use) {
    const NumberStyle numbers = layout->numbers;
    switch (shape.kind) {
      case Kind::text:
        return use([&shape, this](Cell cell, void* target) { store_text(shape, target, text_of(cell)); });
      case Kind::integer:
        return use([&](Cell cell, void* target) { store_integer(shape, target, numbers.integer(filled(cell))); });
      case Kind::floating:
        return use([&](Cell cell, void* target) { store_floating(shape, target, numbers.floating(filled(cell))); });
      case Kind::time:
        return use([&](Cell cell, void* target) { store_time(shape, target, times_.parse(filled(cell))); });
      default:
        return use([&](Cell cell, void* target) { store_other(cell, shape, target); });
    }
  }

  [[gnu::noinline]] void store_other(Cell cell, const Shape& shape, void* target) {
    switch (shape.kind) {
      case Kind::bytes:
        static_cast<Bytes*>(target)->assign(decode_bytes(text_of(cell)));
        return;
      case Kind::enumeration:
        return store_enumerator(shape, target, filled(cell));
      case Kind::boolean:
        *static_cast<bool*>(target) = parse_boolean(filled(cell));
        return;
      default:
        if (shape.is_container() && trimmed(cell.text).empty()) return shape.clear(target);
        return json_.read(filled(cell), shape, target);
    }
  }

  TimeParser times_;
  JsonReader json_;  // For a list or a map in one cell.
};

CsvReader::CsvReader(CsvOptions options) : options_(std::move(options)), parser_(std::make_unique<Parser>(options_)) {
  if (options_.separator == '"' || options_.separator == '\n' || options_.separator == '\r') {
    throw Error("a CSV separator cannot be a quote or a line end. Choose another.");
  }
  if (options_.decimal != 0 && options_.decimal != '.' && options_.decimal != ',')
    throw Error("the option decimal must be '.' or ','.");
}

CsvReader::~CsvReader() = default;

HeaderReader CsvReader::header_reader(const Shape& shape) const {
  return [&shape, options = options_](std::string_view start, bool complete) {
    return read_csv_header(shape, options, start, complete);
  };
}

std::span<const std::string_view> CsvReader::split_block(PaddedText block,
                                                         const std::shared_ptr<const Layout>& layout) {
  if (parser_->layout != layout) parser_->layout = std::static_pointer_cast<const CsvLayout>(layout);
  parser_->block.split_block(block, parser_->layout->syntax);
  return parser_->block.texts();
}

std::size_t CsvReader::read_rows(std::size_t first, std::size_t count, const Shape& shape, Targets records) {
  return parser_->read({parser_->block, first, count}, shape, records);
}

void CsvReader::read(std::string_view row, const Shape& shape, void* record) {
  if (!parser_->layout) {
    if (shape.kind == Kind::map)
      throw Error("a map takes its keys from a header, and this input has none. Read a struct or a tuple.");
    parser_->layout = std::make_shared<CsvLayout>(shape, options_, options_.separator != 0 ? options_.separator : ',');
  }
  parser_->lone_row.split_row(row, parser_->layout->syntax);
  parser_->read({parser_->lone_row, 0, 1}, shape, {record});
}

}  // namespace millrace::detail
