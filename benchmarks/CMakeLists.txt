option(MILLRACE_UNITY_BENCHMARKS "Compile each folder of benchmarks as one file" OFF)

find_package(benchmark REQUIRED)
find_package(absl REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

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

# Whole programs, as a user would write them.
foreach(job bars brc events sales)
  add_executable(${job} files/${job}.cpp)
  target_link_libraries(${job} PRIVATE millrace::millrace millrace_warnings)
endforeach()
add_executable(make_files files/make_files.cpp)
target_compile_features(make_files PRIVATE cxx_std_23)
target_link_libraries(make_files PRIVATE fmt::fmt millrace_warnings)
set_target_properties(bars brc events sales make_files PROPERTIES UNITY_BUILD OFF)
