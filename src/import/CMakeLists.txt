# ONNX's schema comes from the onnx wheel, which is newer than any distribution's.
find_package(Protobuf REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_custom_command(
  OUTPUT onnx.pb.cc onnx.pb.h
  COMMAND protobuf::protoc --proto_path=${onnx_package} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} onnx.proto
  DEPENDS ${onnx_package}/onnx.proto)
add_library(ingot_onnx_schema STATIC ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb.cc)
target_include_directories(ingot_onnx_schema SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ingot_onnx_schema PUBLIC protobuf::libprotobuf-lite)

ingot_library(ingot_import ingot_graph)
target_link_libraries(ingot_import PRIVATE ingot_onnx_schema)

find_package(Flatbuffers NAMES Flatbuffers FlatBuffers flatbuffers REQUIRED)
add_custom_command(
  OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/flatc/schema_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums -o flatc ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
  DEPENDS tflite/schema.fbs)
target_sources(ingot_import PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/flatc/schema_generated.h)
target_include_directories(ingot_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/flatc)
target_link_libraries(ingot_import PRIVATE flatbuffers::flatbuffers_shared)  # The static one is not position independent.
# Tables and multipliers must round as TFLite's do, one operation at a time.
target_compile_options(ingot_import PRIVATE -ffp-contract=off)
