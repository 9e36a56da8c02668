# Compiles the web page into the library, as page_files.cpp.
set(page ${PROJECT_SOURCE_DIR}/api/web/page)
set(scripts format.js graph.js charts.js answers.js tables.js main.js)
list(TRANSFORM scripts PREPEND ${page}/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/index.html ${page}/page.css ${scripts})

file(READ ${page}/index.html html)
file(READ ${page}/page.css css)
set(script "\"use strict\";\n")
foreach(path IN LISTS scripts)
  file(READ ${path} text)
  string(APPEND script "\n${text}")
endforeach()

file(CONFIGURE OUTPUT page_files.cpp @ONLY CONTENT [[
#include <millrace/api/web/page_files.hpp>

namespace millrace::detail {
constinit const std::string_view kPageHtml = R"page(@html@)page";
constinit const std::string_view kPageCss = R"page(@css@)page";
constinit const std::string_view kPageScript = R"page(@script@)page";
}
]])
