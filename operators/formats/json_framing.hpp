#pragma once

// Where the records of a JSON file end.

#include <millrace/operators/formats/layout.hpp>
#include <millrace/operators/formats/shape.hpp>
#include <millrace/operators/formats/text_filter.hpp>

#include <memory>

namespace millrace::detail {

/// Puts kFrameEnd after each record, and blanks the commas between them and the brackets of any array around them.
std::unique_ptr<TextFilter> json_framer(const Shape& record);

/// Refuses a file whose first record shows that it does not have one on each line.
HeaderReader json_lines_check(const Shape& record);

}  // namespace millrace::detail
