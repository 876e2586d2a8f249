archreg_library(elf
  SOURCES elf_file.cpp elf_symbols.cpp library_search.cpp link_graph.cpp link_problems.cpp
  PUBLIC archreg_support
  PRIVATE archreg_plugin_abi external::elf ${CMAKE_DL_LIBS})
