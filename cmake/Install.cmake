# What `cmake --install` gives: tile-opt, and a package for `find_package(Tilewright)`.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

get_property(libraries GLOBAL PROPERTY TILEWRIGHT_LIBRARIES)
install(TARGETS ${libraries} tile-opt EXPORT TilewrightTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tilewright ${PROJECT_BINARY_DIR}/include/tilewright TYPE INCLUDE
        FILES_MATCHING PATTERN "*.h" PATTERN "*.td" PATTERN "*.h.inc")

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT TilewrightTargets NAMESPACE Tilewright:: DESTINATION ${package})
install(FILES cmake/StaticLLVM.cmake cmake/TilewrightConfig.cmake ${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake
        DESTINATION ${package})
