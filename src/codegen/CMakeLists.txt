pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

ingot_library(ingot_codegen ingot_graph ingot_import ingot_passes ingot_runtime PkgConfig::xxhash ${CMAKE_DL_LIBS})
# See static_initialization.cpp.
target_link_options(ingot_codegen INTERFACE LINKER:--undefined=__wrap___cxa_guard_acquire
                    LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)

# Cached networks must not outlive the compiler that made them, so their key holds a hash of its sources.
set(source ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS ${source}/graph/* ${source}/import/* ${source}/passes/*
                                                     ${source}/codegen/*)
add_custom_command(
  OUTPUT compiler_hash.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${compiler_sources}" -P ${CMAKE_CURRENT_SOURCE_DIR}/compiler_hash.cmake
  DEPENDS ${compiler_sources}
  VERBATIM)
target_sources(ingot_codegen PRIVATE compiler_hash.cpp)

# The sources that ship with Ingot. The build tree links to them, so editing a kernel needs no rebuild.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ingot/src)
foreach(folder src/kernels src/runtime src/rpc ports)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/ingot/${folder} SYMBOLIC)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${folder}/ DESTINATION share/ingot/${folder} COMPONENT compiler
          PATTERN CMakeLists.txt EXCLUDE)
endforeach()
