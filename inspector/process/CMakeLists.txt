# What the supervisor and its client say to each other.
archreg_library(observation
  SOURCES memory_map.cpp observation.cpp
  PUBLIC archreg_support)

archreg_library(process
  SOURCES supervisor_link.cpp
  PUBLIC archreg_observation
  PRIVATE Boost::filesystem)
