# What a supervisor saw of a process.
archreg_library(observation
  SOURCES memory_map.cpp observation.cpp
  PUBLIC archreg_support)

# What a worker is asked, and what it says.
archreg_library(protocol
  SOURCES exchange.cpp record.cpp rehearsal_report.cpp request.cpp serving_report.cpp
          transcript.cpp
  PUBLIC archreg_config archreg_exception archreg_observation)
