find_package(nlohmann_json REQUIRED)

ingot_library(ingot_tvm ingot_device nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
