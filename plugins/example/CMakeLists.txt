add_library(archreg_example MODULE example.c)
target_link_libraries(archreg_example PRIVATE archreg_plugin_abi)
archreg_place(archreg_example ${ARCHREG_PRIVATE_DIR}/example example)
