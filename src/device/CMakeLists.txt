ingot_library(ingot_device ingot_codegen ingot_rpc)
target_sources(ingot_device PRIVATE ${PROJECT_SOURCE_DIR}/ports/fastrpc/client.cpp)
