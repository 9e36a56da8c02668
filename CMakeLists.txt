cmake_minimum_required(VERSION 4.4)
project(millrace VERSION 0.1.0 DESCRIPTION "Parallel stream processing inside your own process" LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Millrace needs GCC 16, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()

option(MILLRACE_BUILD_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_TOOLS "Build millrace-checkpoint" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_TESTS "Build the tests" OFF)
option(MILLRACE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(MILLRACE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and the scan would preprocess every file a second time.

include(GNUInstallDirs)
include(cmake/precompile.cmake)
include(cmake/unity.cmake)
find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(spdlog REQUIRED)
find_package(simdjson REQUIRED)
find_package(CLI11 REQUIRED)
find_package(absl REQUIRED)
find_package(TBB REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(FastFloat REQUIRED)
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
# Not its CMake package, which also asks for libcurl and a second HTTP server.
find_path(PROMETHEUS_INCLUDE_DIR prometheus/text_serializer.h REQUIRED)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)

# The optional targets are built if their libraries are there.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(RDKAFKA QUIET rdkafka)
endif()
option(MILLRACE_WITH_KAFKA "Build millrace::kafka, which needs librdkafka" ${RDKAFKA_FOUND})
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
option(MILLRACE_WITH_MPI "Build millrace::mpi, which needs an MPI library" ${MPI_CXX_FOUND})

add_library(millrace_warnings INTERFACE)
target_compile_options(millrace_warnings INTERFACE -Wall -Wextra -Wpedantic -Wconversion
  -Wno-cpp  # Debian 12's Abseil includes <ciso646>, which holds a #warning.
  $<$<BOOL:${MILLRACE_WARNINGS_AS_ERRORS}>:-Werror>)

# Includes are spelled <millrace/...>, in the build tree as when installed.
set(layers api operators engine)
set(include_root ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include_root}/millrace)
foreach(layer IN LISTS layers)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${include_root}/millrace/${layer} SYMBOLIC)
endforeach()
set(entry_headers millrace.hpp kafka.hpp)
foreach(header IN LISTS entry_headers)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/api/${header} ${include_root}/millrace/${header} SYMBOLIC)
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS api/*.cpp operators/*.cpp engine/*.cpp)
file(GLOB kafka_sources CONFIGURE_DEPENDS operators/connectors/kafka/*.cpp)
file(GLOB mpi_sources CONFIGURE_DEPENDS engine/cluster/mpi/*.cpp)
list(REMOVE_ITEM sources ${kafka_sources} ${mpi_sources})
include(cmake/page.cmake)
add_library(millrace STATIC ${sources} page_files.cpp)
add_library(millrace::millrace ALIAS millrace)
millrace_group_by_folder(millrace)
millrace_precompile(millrace)
# It includes itself. Vector code that is not optimised is slower than plain code.
set_source_files_properties(engine/vectors/highway.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<NOT:$<CONFIG:Release>>:-O2>)
set_target_properties(millrace PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(millrace PUBLIC cxx_std_23)
target_compile_options(millrace PRIVATE -fno-semantic-interposition)
target_include_directories(millrace
  PUBLIC $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${HIGHWAY_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${PROMETHEUS_INCLUDE_DIR})
target_link_libraries(millrace
  PUBLIC Boost::headers fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog simdjson::simdjson absl::time absl::strings TBB::tbb ZLIB::ZLIB ${ZSTD_LIBRARY}
          ${PROMETHEUS_LIBRARY}
          $<BUILD_INTERFACE:FastFloat::fast_float> $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:millrace_warnings>)

set(libraries millrace)

# Adds millrace::NAME. It links LIBRARIES by their paths, so that only a program which uses it needs them.
function(millrace_add_optional name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" "SOURCES;INCLUDES;LIBRARIES")
  if(NOT its_LIBRARIES)
    message(FATAL_ERROR "The library that millrace::${name} needs was not found. Install it, or turn that target off.")
  endif()
  add_library(millrace_${name} STATIC ${its_SOURCES})
  add_library(millrace::${name} ALIAS millrace_${name})
  millrace_group_by_folder(millrace_${name})
  set_target_properties(millrace_${name} PROPERTIES
    EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON EXCLUDE_FROM_ALL $<NOT:$<BOOL:${MILLRACE_INSTALL}>>)
  target_include_directories(millrace_${name} SYSTEM PRIVATE ${its_INCLUDES})
  target_link_libraries(millrace_${name}
    PUBLIC millrace::millrace
    PRIVATE ${its_LIBRARIES} $<BUILD_INTERFACE:millrace_warnings>)
  set(libraries ${libraries} millrace_${name} PARENT_SCOPE)
endfunction()

if(MILLRACE_WITH_KAFKA)
  millrace_add_optional(kafka SOURCES ${kafka_sources} INCLUDES ${RDKAFKA_INCLUDE_DIRS} LIBRARIES ${RDKAFKA_LINK_LIBRARIES})
endif()

if(MILLRACE_WITH_MPI)
  millrace_add_optional(mpi SOURCES ${mpi_sources} INCLUDES ${MPI_CXX_INCLUDE_DIRS} LIBRARIES ${MPI_CXX_LIBRARIES})
  target_compile_definitions(millrace_mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  # millrace::run refers to this weakly, which alone would not make the linker take it.
  target_link_options(millrace_mpi INTERFACE LINKER:--undefined=millrace_launched_cluster)
endif()

if(MILLRACE_BUILD_TOOLS)
  add_executable(millrace-checkpoint tools/checkpoint.cpp)
  target_link_libraries(millrace-checkpoint PRIVATE millrace::millrace millrace_warnings)
  install(TARGETS millrace-checkpoint)
endif()

if(MILLRACE_INSTALL)
  include(cmake/install.cmake)
endif()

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
