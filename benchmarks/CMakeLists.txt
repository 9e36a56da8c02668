find_package(benchmark REQUIRED)
find_package(TBB REQUIRED)
find_package(absl REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(millrace_bench ${sources})
set_target_properties(millrace_bench PROPERTIES UNITY_BUILD OFF)
target_link_libraries(millrace_bench PRIVATE
  millrace::kafka millrace::mpi ${CSV_LIBRARY} millrace_warnings benchmark::benchmark TBB::tbb absl::flat_hash_map simdjson::simdjson)

file(GLOB wide_sources CONFIGURE_DEPENDS wide/*.cpp)
add_executable(millrace_wide harness.cpp ${wide_sources})
set_target_properties(millrace_wide PROPERTIES UNITY_BUILD OFF)
target_link_libraries(millrace_wide PRIVATE millrace::millrace millrace_warnings benchmark::benchmark absl::flat_hash_map)
