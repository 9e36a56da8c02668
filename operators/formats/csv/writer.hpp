#pragma once

#include <millrace/operators/formats/csv/columns.hpp>
#include <millrace/operators/formats/csv/options.hpp>
#include <millrace/operators/formats/json_writer.hpp>

#include <algorithm>

namespace millrace::detail {

/// Writes records as CSV rows that CsvReader reads back equal.
class CsvWriter {
 public:
  explicit CsvWriter(CsvOptions options);

  /// The header row with its newline, or nothing.
  template <class T>
  std::string header() const {
    std::vector<std::string> names;
    if constexpr (!TextMap<T>) add_names<T>("", names);
    return header(names, Record<T>, TextMap<T>);
  }

  template <class T>
  void write(const T& record, std::string& out) const {
    const std::size_t begin = out.size();
    if constexpr (TextMap<T>) {
      append_map(out, record);
    } else {
      append_cells(out, record);
    }
    // A row of one absent value keeps its separator, or it would be a blank line.
    if (out.size() > begin + 1) out.pop_back();
  }

 private:
  template <class T>
  static constexpr bool kNested = Record<T> || Tuple<T>;

  template <class T>
  static void add_names(const std::string& name, std::vector<std::string>& names) {
    if constexpr (Optional<T>) {
      add_names<typename T::value_type>(name, names);
    } else if constexpr (kNested<T>) {
      for_each_field<T>([&](auto index) {
        std::string_view own;
        if constexpr (Record<T>) own = stored_name<T, index>();
        add_names<FieldType<T, index>>(column_name(name, own, index), names);
      });
    } else {
      names.push_back(name);
    }
  }

  template <class T>
  static constexpr std::size_t width() {
    std::size_t cells = kNested<T> ? 0 : 1;
    if constexpr (Optional<T>) cells = width<typename T::value_type>();
    if constexpr (kNested<T>) for_each_field<T>([&](auto index) { cells += width<FieldType<T, index>>(); });
    return cells;
  }

  /// Ends each cell with a separator.
  template <class T>
  void append_cells(std::string& out, const T& value) const {
    if constexpr (Optional<T>) {
      if (value) {
        append_cells(out, *value);
      } else {
        out.append(width<T>(), separator_);
      }
    } else if constexpr (kNested<T>) {
      for_each_field<T>([&](auto index) { append_cells(out, read_field<index>(value)); });
    } else {
      append_cell(out, value);
      out += separator_;
    }
  }

  template <class T>
  void append_cell(std::string& out, const T& value) const {
    if constexpr (std::same_as<T, Bytes>) {
      append_text_cell(out, encode_bytes(value));
    } else if constexpr (Text<T>) {
      append_text_cell(out, value);
    } else if constexpr (Container<T>) {
      std::string json;
      append_json(json, value);
      append_text_cell(out, json);
    } else {
      const std::size_t begin = out.size();
      append_scalar(out, value);
      if (!plain_scalars_) respell_scalar(out, begin, std::floating_point<T>);
    }
  }

  template <class T>
  void append_map(std::string& out, const T& record) const {
    std::size_t written = 0;
    for (const std::string& name : options_.columns) {
      const auto entry = record.find(name);
      if (entry != record.end()) {
        append_cells(out, entry->second);
      } else {
        out += separator_;
      }
      written += entry != record.end() ? 1U : 0U;
    }
    if (written < record.size()) throw_unlisted_key(to_text(record));
  }

  std::string header(const std::vector<std::string>& names, bool is_named, bool is_map) const;
  void append_text_cell(std::string& out, std::string_view text) const;
  void append_special(std::string& out, std::string_view text) const;
  void respell_scalar(std::string& out, std::size_t begin, bool is_floating) const;
  [[noreturn]] static void throw_unlisted_key(const std::string& record);

  CsvOptions options_;
  char separator_;
  bool plain_scalars_;  // No number or time needs another decimal mark, or quotes.
};

}  // namespace millrace::detail
