ingot_library(ingot_rpc ingot_runtime)
# The Linux agent, for programs that have a libc. The static one is built on demand, for each board.
target_sources(ingot_rpc PRIVATE ${PROJECT_SOURCE_DIR}/ports/linux/board.cpp)
