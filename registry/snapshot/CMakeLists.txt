archreg_library(snapshot
  SOURCES difference.cpp model_changes.cpp snapshot.cpp
  PUBLIC archreg_config)
