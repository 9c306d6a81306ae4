find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(ingot_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(ingot_python PRIVATE ingot_session Python::NumPy)
target_compile_definitions(ingot_python PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_options(ingot_python PRIVATE LINKER:--exclude-libs,ALL)

# The build tree holds an importable package, whose Python files are links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
set_target_properties(ingot_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot ingot/*.py ingot/*.pyi ingot/py.typed)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS ingot_python LIBRARY DESTINATION ${SKBUILD_PLATLIB_DIR}/ingot COMPONENT python)
endif()
