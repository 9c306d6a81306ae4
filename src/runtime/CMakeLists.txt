# The runtime over the Linux port. It needs nothing but libc.
ingot_library(ingot_runtime pthread)
set(port ${PROJECT_SOURCE_DIR}/ports/linux)
target_sources(ingot_runtime PRIVATE ${port}/fork.cpp ${port}/hosted.cpp ${port}/processor.cpp ${port}/system.cpp)
target_include_directories(ingot_runtime PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(ingot_runtime PRIVATE -O2 -fno-exceptions -fno-rtti)
