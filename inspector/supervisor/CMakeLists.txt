# Watching a process tree; shared with `archreg run`.
archreg_library(tracing
  SOURCES output_excerpt.cpp proc.cpp stacks.cpp tracer.cpp
  PUBLIC archreg_observation
  PRIVATE external::dw)

archreg_program(supervisor
  SOURCES call_filter.cpp confinement.cpp main.cpp own_shared_memory.cpp supervise.cpp
  LIBRARIES archreg_tracing)
