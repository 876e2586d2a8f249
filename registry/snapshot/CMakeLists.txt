archreg_library(snapshot
  SOURCES difference.cpp snapshot.cpp
  PUBLIC archreg_support)
