archreg_library(config
  SOURCES command_line.cpp load.cpp options.cpp yaml_source.cpp
  PUBLIC archreg_support
  PRIVATE PkgConfig::yaml CLI11::CLI11)
