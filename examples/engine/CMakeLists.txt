cmake_minimum_required(VERSION 3.16)
project(example_engine CXX)

if(NOT TARGET archreg::archreg)
  find_package(archreg REQUIRED)
endif()

add_executable(example_engine engine.cpp)
target_compile_features(example_engine PRIVATE cxx_std_17)
target_link_libraries(example_engine PRIVATE archreg::archreg)
