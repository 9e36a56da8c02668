# In the tests' builds, precompiles the commonest headers of other projects, and any that are named after the target.
function(millrace_precompile target)
  if(MILLRACE_BUILD_TESTS)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <atomic> <charconv> <chrono> <condition_variable> <deque> <filesystem> <functional> <map> <memory>
      <mutex> <optional> <set> <span> <stop_token> <thread> <unordered_map> <variant> <vector>
      <boost/describe.hpp> <boost/mp11/algorithm.hpp> <fmt/format.h> ${ARGN})
  endif()
endfunction()
