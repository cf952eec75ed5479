# Nothing that is installed names its own place, or depends on the machine, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(arcline_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/arcline")
install(TARGETS arcline EXPORT arcline-targets
        FILE_SET HEADERS INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT arcline-targets NAMESPACE arcline:: DESTINATION "${arcline_package_dir}")
# For a parent that exports its own targets from its build tree.
export(EXPORT arcline-targets NAMESPACE arcline:: FILE arcline-targets.cmake)

# A program that is written against one release works with every later one.
write_basic_package_version_file(arcline-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/arcline-boost.cmake cmake/arcline-config.cmake
              "${PROJECT_BINARY_DIR}/arcline-config-version.cmake"
        DESTINATION "${arcline_package_dir}")

file(RELATIVE_PATH arcline_way_to_headers
     "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/arcline.pc.in arcline.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/arcline.pc" DESTINATION "${CMAKE_INSTALL_DATADIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME arcline-${PROJECT_VERSION})
  include(CPack)
endif()
