archreg_library(config
  SOURCES load.cpp options.cpp yaml_document.cpp yaml_source.cpp
  PUBLIC archreg_support
  PRIVATE PkgConfig::yaml)
