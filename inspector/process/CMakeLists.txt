archreg_library(process
  SOURCES supervisor_link.cpp
  PUBLIC archreg_observation
  PRIVATE Boost::filesystem)
# GCC 12 raises these inside std::vector, where Boost.Process assigns a list to one.
target_compile_options(archreg_process PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds;-Wno-stringop-overflow>")
