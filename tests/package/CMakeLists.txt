# A user's project. With MILLRACE_URL it fetches the library from there, and otherwise finds it installed.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

if(MILLRACE_URL)
  include(FetchContent)
  FetchContent_Declare(millrace GIT_REPOSITORY ${MILLRACE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(millrace)
else()
  find_package(millrace REQUIRED)
endif()

# This name would clash if the library's own examples were built too.
add_executable(word_count word_count.cpp)
target_link_libraries(word_count PRIVATE millrace::millrace)
