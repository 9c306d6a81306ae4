find_package(GTest REQUIRED)

# One test program of every source file in a folder.
function(ingot_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  string(REPLACE "/" "_" name ${folder}_tests)
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

ingot_tests(codegen ingot_codegen GTest::gmock)
ingot_tests(codegen/random ingot_codegen)
ingot_tests(device ingot_device GTest::gmock)
ingot_tests(kernels ingot_runtime)
ingot_tests(session ingot_session)
ingot_tests(kernels/isa ingot_session)
ingot_tests(api ingot_device ingot_api ingot_runtime_api GTest::gmock)
ingot_tests(rpc ingot_device GTest::gmock)
ingot_tests(runtime ingot_device GTest::gmock)
foreach(tests api_tests rpc_tests runtime_tests)
  target_sources(${tests} PRIVATE device/networks.cpp fuzz/targets.cpp)
  target_compile_definitions(${tests} PRIVATE INGOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endforeach()

# Configure with -DCMAKE_CXX_FLAGS=-fsanitize=fuzzer-no-link,address,undefined.
add_executable(devices_fuzzer EXCLUDE_FROM_ALL fuzz/devices.cpp fuzz/targets.cpp device/networks.cpp)
target_link_libraries(devices_fuzzer PRIVATE ingot_device GTest::gmock -fsanitize=fuzzer)

add_executable(bench_devices ${PROJECT_SOURCE_DIR}/bench/devices.cpp)
target_link_libraries(bench_devices PRIVATE ingot_device)
target_compile_options(bench_devices PRIVATE -O2)
set_target_properties(bench_devices PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
