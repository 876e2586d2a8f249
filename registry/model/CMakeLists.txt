archreg_library(model
  SOURCES config.cpp gguf.cpp gguf_header.cpp hub_cache.cpp huggingface.cpp mistral.cpp model.cpp
          model_file.cpp other_artifacts.cpp python_json.cpp safetensors.cpp skeleton.cpp
          skeleton_archive.cpp verdict.cpp weights.cpp
  PUBLIC archreg_catalog
  PRIVATE ZLIB::ZLIB)
