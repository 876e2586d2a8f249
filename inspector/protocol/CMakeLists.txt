archreg_library(protocol
  SOURCES exchange.cpp record.cpp rehearsal_report.cpp request.cpp transcript.cpp
  PUBLIC archreg_config archreg_observation)
