include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
install(TARGETS ${libraries} EXPORT millrace-targets)
install(EXPORT millrace-targets NAMESPACE millrace:: DESTINATION ${package_folder})
install(DIRECTORY ${layers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace FILES_MATCHING PATTERN *.hpp)
list(TRANSFORM entry_headers PREPEND api/)
install(FILES ${entry_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace)
write_basic_package_version_file(millrace-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/millrace-config.cmake ${PROJECT_BINARY_DIR}/millrace-config-version.cmake
        DESTINATION ${package_folder})

# The libraries are static, so a program that links them needs the development packages of what they use.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME libmillrace-dev)
set(CPACK_PACKAGE_CONTACT "The Millrace project")
set(CPACK_PACKAGE_DESCRIPTION "Headers, static libraries and CMake package of Millrace, a C++23 library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost1.81-dev, libfmt-dev, libspdlog-dev, libsimdjson-dev, libabsl-dev, \
libtbb-dev, zlib1g-dev, libzstd-dev, prometheus-cpp-dev, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "librdkafka-dev, libopenmpi-dev")
if(PROJECT_IS_TOP_LEVEL)
  include(CPack)
endif()
