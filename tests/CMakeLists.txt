option(MILLRACE_ALL_TESTS "Add the tests of the manual and the packages, those that need MPI or a browser, and the crash runs" OFF)
option(MILLRACE_UNITY_TESTS "Compile each area's files together, which is quicker from cold and slower after an edit" ON)

find_package(GTest REQUIRED)
find_package(Python3 REQUIRED)
include(GoogleTest)

# With it, a program that a launcher starts runs across the ranks.
set(mpi_if_built $<TARGET_NAME_IF_EXISTS:millrace::mpi>)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${sources})
millrace_group_by_folder(test_support)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC millrace::millrace ${mpi_if_built} millrace_warnings GTest::gmock_main)
millrace_precompile(test_support <gmock/gmock.h> <millrace/millrace.hpp> <random>)

# Each area has a program, AREA_tests, and a label, so that ./dev test AREA builds and runs no more than it must.
function(add_test_area area)
  file(GLOB sources CONFIGURE_DEPENDS ${area}/*.cpp)
  add_executable(${area}_tests ${sources} ${ARGN})
  millrace_group_by_folder(${area}_tests)
  set_target_properties(${area}_tests PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_TESTS})
  target_link_libraries(${area}_tests PRIVATE test_support)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${area}_tests REUSE_FROM test_support)
  endif()
  gtest_discover_tests(${area}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 180 LABELS ${area})
endfunction()

foreach(area api checkpoint connectors engine formats kafka operators time)
  add_test_area(${area})
endforeach()
target_link_libraries(formats_tests PRIVATE simdjson::simdjson)
target_link_libraries(kafka_tests PRIVATE millrace::kafka)
target_compile_definitions(kafka_tests PRIVATE KAFKA_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/kafka/fixtures")

set(MILLRACE_SAMPLE_DATA ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH "Public sample files, for the tests that read them")
target_compile_definitions(formats_tests PRIVATE SAMPLE_DATA="${MILLRACE_SAMPLE_DATA}")
target_compile_definitions(checkpoint_tests PRIVATE CHECKPOINT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/checkpoint/fixtures")

file(GLOB sources CONFIGURE_DEPENDS conformance/*.cpp)
add_executable(conformance ${sources})
millrace_group_by_folder(conformance)
target_link_libraries(conformance PRIVATE millrace::millrace ${mpi_if_built} millrace_warnings simdjson::simdjson)
foreach(cases core state time)
  add_test(NAME Conformance.${cases} COMMAND conformance ${CMAKE_CURRENT_SOURCE_DIR}/conformance/cases/${cases})
  set_tests_properties(Conformance.${cases} PROPERTIES TIMEOUT 600 COST 10)
endforeach()

if(MILLRACE_ALL_TESTS)
  include(long_tests.cmake)
endif()

# Never built. It gives the lint a compile command for the file.
add_library(mistakes OBJECT EXCLUDE_FROM_ALL compile_errors/mistakes.cpp)
target_link_libraries(mistakes PRIVATE millrace::millrace)

add_executable(text_fuzzer EXCLUDE_FROM_ALL fuzz/text_fuzzer.cpp)
target_link_libraries(text_fuzzer PRIVATE millrace::millrace simdjson::simdjson)
target_link_options(text_fuzzer PRIVATE -fsanitize=fuzzer)
set_target_properties(mistakes text_fuzzer PROPERTIES UNITY_BUILD OFF)

# clang-tidy looks for its settings above the file that it is given, which in a unity build is a generated one.
configure_file(.clang-tidy .clang-tidy COPYONLY)
