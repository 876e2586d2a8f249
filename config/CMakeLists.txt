archreg_library(config
  SOURCES engine_release.cpp fix_guide.cpp gpu.cpp hub_syntax.cpp load.cpp manifest.cpp options.cpp
          yaml_document.cpp yaml_source.cpp
  PUBLIC archreg_support
  PRIVATE external::yaml)
