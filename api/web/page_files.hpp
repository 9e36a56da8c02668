#pragma once

#include <string_view>

namespace millrace::detail {

// The files of page/, which the build turns into a source file. The script is its .js files, one after another.
extern const std::string_view kPageHtml;
extern const std::string_view kPageCss;
extern const std::string_view kPageScript;

}  // namespace millrace::detail
