archreg_library(protocol
  SOURCES exchange.cpp record.cpp request.cpp transcript.cpp
  PUBLIC archreg_observation)
