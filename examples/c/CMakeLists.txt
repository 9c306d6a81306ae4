# A project of its own, against an installed Ingot.
cmake_minimum_required(VERSION 3.16)
project(ingot_examples C CXX)
find_package(ingot REQUIRED)

add_executable(largest largest.c)
target_link_libraries(largest PRIVATE ingot::ingot-runtime)

add_executable(chain chain.cpp)
target_compile_features(chain PRIVATE cxx_std_17)
target_link_libraries(chain PRIVATE ingot::ingot)
