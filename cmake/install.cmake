include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
install(TARGETS millrace EXPORT millrace-targets)
install(EXPORT millrace-targets NAMESPACE millrace:: DESTINATION ${package_folder})
install(DIRECTORY ${layers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace FILES_MATCHING PATTERN *.hpp)
install(FILES api/millrace.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace)
write_basic_package_version_file(millrace-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/millrace-config.cmake ${PROJECT_BINARY_DIR}/millrace-config-version.cmake
        DESTINATION ${package_folder})
