option(MILLRACE_UNITY_BENCHMARKS "Compile each folder of benchmarks as one file" OFF)

find_package(benchmark REQUIRED)
find_package(TBB REQUIRED)
find_package(absl REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/harness.cpp$")
add_library(harness OBJECT harness.cpp)
set_target_properties(harness PROPERTIES UNITY_BUILD OFF)
target_link_libraries(harness PUBLIC millrace::millrace millrace_warnings benchmark::benchmark absl::flat_hash_map)

add_executable(millrace_bench ${sources})
target_link_libraries(millrace_bench PRIVATE harness millrace::kafka millrace::mpi ${CSV_LIBRARY} TBB::tbb simdjson::simdjson)

file(GLOB wide_sources CONFIGURE_DEPENDS wide/*.cpp)
add_executable(millrace_wide ${wide_sources})
target_link_libraries(millrace_wide PRIVATE harness)

# A large file changes what the compiler inlines, so only the lint takes a folder at a time.
foreach(program millrace_bench millrace_wide)
  millrace_group_by_folder(${program})
  set_target_properties(${program} PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_BENCHMARKS})
endforeach()
