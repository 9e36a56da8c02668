# The tests' builds precompile the headers of other projects. Millrace's own are left out, so that an edit to one does
# not rebuild the files that do not include it.
function(millrace_precompile target)
  if(MILLRACE_BUILD_TESTS)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <atomic> <charconv> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <memory>
      <mutex> <optional> <set> <span> <stop_token> <thread> <unordered_map> <variant> <vector>
      <boost/describe.hpp> <boost/mp11/algorithm.hpp> <boost/pfr/core.hpp> <fmt/format.h> ${ARGN})
  endif()
endfunction()

function(millrace_reuse_precompiled target owner)
  if(MILLRACE_BUILD_TESTS)
    target_precompile_headers(${target} REUSE_FROM ${owner})
  endif()
endfunction()
