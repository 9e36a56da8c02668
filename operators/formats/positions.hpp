#pragma once

#include <millrace/engine/base/record.hpp>

#include <cstdint>
#include <string>

namespace millrace {

/// A record, and where it was read.
template <class T>
struct Positioned {
  std::string path;
  std::uint64_t line = 0;  ///< From 1. A CSV row may span several, and this is its first.
  T value;

  BOOST_DESCRIBE_CLASS(Positioned, (), (path, line, value), (), ())
  friend constexpr std::string_view millrace_record_name(const Positioned* /*record*/) { return "Positioned"; }
};

/// The format that adds those positions.
template <class Format>
struct WithPosition : Format {
  using Record = Positioned<typename Format::Record>;
};

namespace detail {

template <class Format>
struct WithoutPosition {
  using Type = Format;
};
template <class Format>
struct WithoutPosition<WithPosition<Format>> : WithoutPosition<Format> {};

}  // namespace detail

/// For Environment::read(): each record becomes a Positioned.
template <class Format>
WithPosition<Format> with_position(Format format) {
  return {std::move(format)};
}

}  // namespace millrace
