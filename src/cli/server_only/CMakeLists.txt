# `ingot-serve`: the server alone, without importers, passes or code generation. It is a project of its own because it
# needs no library but the C++ one, and so cross-builds with a bare toolchain. docs/serve.md has the commands.
cmake_minimum_required(VERSION 3.25)
project(ingot_serve LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include(sources.cmake)
list(TRANSFORM serve_directories REPLACE .+ ${root}/src/\\0/*.cpp)
list(TRANSFORM serve_sources REPLACE .+ ${root}/src/\\0.cpp)
list(TRANSFORM serve_port_sources REPLACE .+ ${root}/ports/\\0.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${serve_directories})

add_executable(ingot-serve main.cpp ${sources} ${serve_sources} ${serve_port_sources})
set_target_properties(ingot-serve PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON)
target_include_directories(ingot-serve PRIVATE ${root} ${root}/src)
target_link_libraries(ingot-serve PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(ingot-serve PRIVATE -static-libstdc++)

# fmt, xxHash, CLI11, nlohmann/json and DLPack serve as headers, which are the same for every processor.
find_path(HEADERS fmt/core.h NO_CMAKE_FIND_ROOT_PATH REQUIRED)
target_compile_options(ingot-serve PRIVATE -idirafter${HEADERS} -Wno-deprecated-declarations)
target_compile_definitions(ingot-serve PRIVATE FMT_HEADER_ONLY XXH_INLINE_ALL)

install(TARGETS ingot-serve)
