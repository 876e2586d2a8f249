add_library(archreg_llama_cpp MODULE adapter.c trial_load.c)
target_link_libraries(archreg_llama_cpp PRIVATE archreg_plugin_abi ${CMAKE_DL_LIBS})
archreg_place(archreg_llama_cpp ${ARCHREG_PRIVATE_DIR}/adapters/llama.cpp adapter)
add_dependencies(archreg_adapters archreg_llama_cpp)
