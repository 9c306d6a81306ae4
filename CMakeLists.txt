cmake_minimum_required(VERSION 3.25)

# Ingot is tested with clang, which compiling a model needs anyway. pip sets CXX by itself, to Python's own compiler.
if(NOT CMAKE_CXX_COMPILER AND (SKBUILD OR NOT DEFINED ENV{CXX}))
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++-21 clang++-20 clang++-19 clang++ c++ REQUIRED)
endif()

project(ingot VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-deprecated-declarations)

option(INGOT_BUILD_TESTS "Build the C++ tests" ON)

find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

# One static library of every source file below the calling folder.
function(ingot_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(src/runtime)
add_subdirectory(src/graph)
add_subdirectory(src/import)
add_subdirectory(src/passes)
add_subdirectory(src/codegen)
add_subdirectory(src/rpc)
add_subdirectory(src/device)
add_subdirectory(src/tvm)
add_subdirectory(src/session)
add_subdirectory(src/api)
add_subdirectory(src/cli)
add_subdirectory(python)

if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(NOT SKBUILD)
  include(cmake/package.cmake)
endif()
