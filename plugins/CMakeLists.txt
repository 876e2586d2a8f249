add_library(archreg_plugin_abi INTERFACE)
target_include_directories(archreg_plugin_abi INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(archreg_plugin_abi PROPERTIES EXPORT_NAME plugin)
install(TARGETS archreg_plugin_abi EXPORT archreg)
install(DIRECTORY include/ TYPE INCLUDE
        COMPONENT development)

# The folder that archreg reads when no plugin is named. The example stays out of it: alone
# there, it would make every real architecture "unsupported".
install(DIRECTORY DESTINATION ${ARCHREG_PRIVATE_DIR}/plugins)

add_subdirectory(example)
add_subdirectory(llama_cpp)
archreg_place_files(${ARCHREG_PRIVATE_DIR}/adapters
  transformers/transformers_adapter.py vllm/vllm_adapter.py)
