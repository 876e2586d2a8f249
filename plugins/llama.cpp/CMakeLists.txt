find_package(Threads REQUIRED)
add_library(archreg_llama_cpp MODULE
  adapter.c arguments.c backends.c balance.c contexts.c described_gpu.c first_requests.c hardware.c
  header.c hollow.c host_gpus.c in_server.c kernels.c ledger.c library_chat.c library_start.c lora.c
  memory.c options.c ordered_log.c own_client.c proposals.c redirect.c rehearse.c relay.c savings.c
  server_answers.c server_output.c server_setup.c server_start.c shortcuts.c stages.c
  template_watch.c templates.c tensors.c trial_load.c turn_ends.c version.c witness.c)
target_link_libraries(archreg_llama_cpp PRIVATE archreg_plugin_abi Threads::Threads ${CMAKE_DL_LIBS})
archreg_place(archreg_llama_cpp ${ARCHREG_PRIVATE_DIR}/adapters/llama.cpp adapter)
add_dependencies(archreg_adapters archreg_llama_cpp)
