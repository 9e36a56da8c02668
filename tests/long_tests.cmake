# What ./dev test all adds.

file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
list(APPEND pages ${PROJECT_SOURCE_DIR}/README.md)
add_custom_command(OUTPUT manual_test.cpp
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/programs/manual.py manual_test.cpp ${pages}
  DEPENDS programs/manual.py ${pages})
add_test_area(manual manual_test.cpp)
target_link_libraries(manual_tests PRIVATE millrace::kafka)
add_test(NAME Manual.links COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/programs/links.py ${pages})
set_tests_properties(Manual.links PROPERTIES LABELS manual)

foreach(suite Tutorials Run Kafka)
  add_test(NAME Examples.${suite}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/programs/examples_test.py ${suite})
  set_tests_properties(Examples.${suite} PROPERTIES ENVIRONMENT EXAMPLES=${PROJECT_BINARY_DIR}/examples TIMEOUT 180)
endforeach()

add_executable(crash_jobs crash/crash_jobs.cpp)
target_link_libraries(crash_jobs PRIVATE millrace::mpi millrace_warnings)
set(crash_test Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/crash/crash_test.py $<TARGET_FILE:crash_jobs>)
add_test(NAME Crash.kills COMMAND ${crash_test} kills --kills 25)
add_test(NAME Crash.shared_folder COMMAND ${crash_test} shared_folder)
set_tests_properties(Crash.kills Crash.shared_folder PROPERTIES TIMEOUT 300)

add_executable(follow_job logs/follow_job.cpp)
target_link_libraries(follow_job PRIVATE millrace::millrace millrace_warnings)
foreach(mode create copytruncate compress copytruncate,compress compress,delaycompress,dateext)
  add_test(NAME Logrotate.${mode}
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/logs/logrotate_test.py $<TARGET_FILE:follow_job> ${mode})
  set_tests_properties(Logrotate.${mode} PROPERTIES TIMEOUT 300)
endforeach()

add_executable(mpi_jobs mpi/mpi_jobs.cpp)
target_link_libraries(mpi_jobs PRIVATE millrace::kafka millrace::mpi millrace_warnings)
set(mpirun ${CMAKE_CURRENT_SOURCE_DIR}/mpi/mpirun)
foreach(ranks 2 3)
  add_test(NAME Mpi.conformance_on_${ranks} COMMAND ${mpirun} -n ${ranks} $<TARGET_FILE:conformance> ${CMAKE_CURRENT_SOURCE_DIR}/conformance)
endforeach()
add_test(NAME Mpi.random_graphs COMMAND ${mpirun} -n 3 $<TARGET_FILE:engine_tests> --gtest_filter=*RandomGraphs*/0)
add_test(NAME Mpi.crash COMMAND ${crash_test} kills --kills 12 --mpirun ${mpirun})
# Each of those takes a minute or two under a sanitizer, where a few cases and the suites below take the same paths.
set_tests_properties(Mpi.conformance_on_2 Mpi.conformance_on_3 Mpi.random_graphs Mpi.crash PROPERTIES LABELS long)
file(GLOB few_cases CONFIGURE_DEPENDS conformance/cases/*/*join* conformance/cases/*/timers conformance/cases/*/word_count)
add_test(NAME Mpi.few_cases COMMAND ${mpirun} -n 2 $<TARGET_FILE:conformance> ${few_cases})
foreach(suite Jobs Failures Kafka Network)
  add_test(NAME Mpi.${suite} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/mpi/mpi_test.py ${suite})
  set_tests_properties(Mpi.${suite} PROPERTIES ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} SKIP_REGULAR_EXPRESSION "OK \\(skipped")
endforeach()

add_executable(web_jobs web/web_jobs.cpp)
target_link_libraries(web_jobs PRIVATE millrace::kafka millrace_warnings)
foreach(suite Page Server)
  add_test(NAME Web.${suite} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/web/web_test.py ${suite})
  set_tests_properties(Web.${suite} PROPERTIES ENVIRONMENT BUILD=${PROJECT_BINARY_DIR} TIMEOUT 300)
endforeach()

set_tests_properties(Web.Page PROPERTIES LABELS browser RUN_SERIAL ON)

add_test(NAME compile_errors
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/check.py
          ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors/mistakes.cpp ${CMAKE_CXX_COMPILER} -std=c++23 -I${include_root})
set(compiler_tests compile_errors)
add_test(NAME Vectors.neon COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/engine/vectors_on_arm.sh ${include_root} ${HIGHWAY_INCLUDE_DIR})
list(APPEND compiler_tests Vectors.neon)
foreach(way installed deb fetched)
  add_test(NAME Package.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${way} ${PROJECT_BINARY_DIR})
  list(APPEND compiler_tests Package.${way})
endforeach()
# These keep every core busy, which slows tests with many threads down thirtyfold.
set_tests_properties(${compiler_tests} PROPERTIES LABELS compiler RUN_SERIAL ON)
