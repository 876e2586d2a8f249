archreg_library(rehearsal
  SOURCES launch.cpp load_verdict.cpp memory.cpp model_checker.cpp plan.cpp
  PUBLIC archreg_model archreg_registry)
