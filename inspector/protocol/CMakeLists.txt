archreg_library(protocol
  SOURCES report.cpp
  PUBLIC archreg_observation)
