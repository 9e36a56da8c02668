# A user's project. With MILLRACE_SOURCE it builds the library from that folder, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(MILLRACE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(millrace SOURCE_DIR ${MILLRACE_SOURCE})
  FetchContent_MakeAvailable(millrace)
else()
  find_package(millrace REQUIRED)
endif()

# This name would clash if the library's own examples were built too.
add_executable(word_count ../../docs/examples/word_count.cpp)
target_link_libraries(word_count PRIVATE millrace::millrace)
