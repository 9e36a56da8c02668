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
