archreg_library(model
  SOURCES candidate.cpp config.cpp file_choice.cpp gguf.cpp gguf_choice.cpp gguf_header.cpp
          hub_cache.cpp huggingface.cpp mistral.cpp model.cpp model_file.cpp model_parts.cpp
          ollama_layers.cpp ollama_store.cpp other_artifacts.cpp pickle_scan.cpp python_json.cpp
          safetensors.cpp skeleton.cpp skeleton_archive.cpp store_server.cpp torch_archive.cpp
          torch_file.cpp torch_pickles.cpp weights.cpp
  PUBLIC archreg_diagnosis
  PRIVATE external::zlib)
set_target_properties(archreg_model PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(hub)
add_subdirectory(values)
