include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# A shared library that exports the C API alone, and its place in pkg-config and find_package(ingot).
function(ingot_public_library target name description)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${target} PRIVATE LINKER:--as-needed,-zdefs
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  install(TARGETS ${target} EXPORT ingot COMPONENT library)

  set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH up_to_prefix /${folder} /)
  configure_file(library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${folder} COMPONENT library)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ingot_public_library(ingot_api ingot "Compiles neural networks and runs them on edge devices" ${sources})
target_link_libraries(ingot_api PRIVATE ingot_session)

ingot_public_library(ingot_runtime_api ingot-runtime "Runs Ingot's network binaries" runtime_only/network.cpp)
target_link_libraries(ingot_runtime_api PRIVATE ingot_runtime)
target_compile_options(ingot_runtime_api PRIVATE -fno-exceptions -fno-rtti)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package} COMPONENT library)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION ${package} COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ingot TYPE INCLUDE COMPONENT library)
