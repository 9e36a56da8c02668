cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 DESCRIPTION "Parallel stream processing inside your own process" LANGUAGES CXX)

option(MILLRACE_BUILD_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_TESTS "Build the tests" OFF)
option(MILLRACE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(MILLRACE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(spdlog REQUIRED)
find_package(simdjson REQUIRED)
find_package(CLI11 REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(millrace_warnings INTERFACE)
target_compile_options(millrace_warnings INTERFACE -Wall -Wextra -Wpedantic -Wconversion
  # GCC 12 reports these inside plain std::string code at -O3.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overread -Wno-tsan>
  $<$<BOOL:${MILLRACE_WARNINGS_AS_ERRORS}>:-Werror>)

# Includes are spelled <millrace/...>, in the build tree as when installed.
set(layers api operators engine)
set(include_root ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include_root}/millrace)
foreach(layer IN LISTS layers)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${include_root}/millrace/${layer} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/api/millrace.hpp ${include_root}/millrace/millrace.hpp SYMBOLIC)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cpp operators/*.cpp engine/*.cpp)
add_library(millrace STATIC ${sources})
add_library(millrace::millrace ALIAS millrace)
set_target_properties(millrace PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(millrace PUBLIC cxx_std_20)
target_compile_options(millrace PRIVATE -fno-semantic-interposition)
target_include_directories(millrace
  PUBLIC $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(millrace
  PUBLIC Boost::headers fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog simdjson::simdjson $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:millrace_warnings>)

include(cmake/install.cmake)

if(MILLRACE_BUILD_EXAMPLES)
  add_subdirectory(docs/examples)
endif()
if(MILLRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MILLRACE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
