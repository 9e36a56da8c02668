#pragma once

// The quicker ways to parse that Millrace's own formats have. A class derived from one may parse in its own way, so
// each names itself as `Exactly`.

#include <millrace/engine/base/record.hpp>
#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/padded_text.hpp>

#include <concepts>
#include <string_view>

namespace millrace::detail {

template <class Format>
concept IsBuiltIn = std::same_as<Format, typename Format::Exactly>;

/// A format that can parse into a record that has been used, and so spare an allocation for each long string.
template <class Format, class Record>
concept ParsesOver =
    IsBuiltIn<Format> && requires(Format& format, Record& record) { format.parse_over(std::string_view(), record); };

/// A format that cuts a block into records itself, and learns about all of them in one pass.
template <class Format>
concept SplitsBlocks = requires(Format& format, PaddedText block, std::shared_ptr<const Layout> layout) {
  format.split_block(block, layout);
};

/// A format whose read_rows() parses several records of that block in one call. See Outlet::emit_in_bulk().
template <class Format>
concept ParsesRows = IsBuiltIn<Format> && SplitsBlocks<Format>;

template <class T>
using MayHideFields = std::bool_constant<Record<T> && !PlainStruct<T>>;

/// A record of which nothing is left once each of its fields has been read again.
template <class T>
concept Refillable = std::movable<T> && (PlainStruct<T> || Tuple<T>) && !any_part<MayHideFields, T>();

}  // namespace millrace::detail
