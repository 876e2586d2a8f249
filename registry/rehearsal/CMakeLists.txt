archreg_library(rehearsal
  SOURCES launch.cpp load_verdict.cpp memory.cpp model_checker.cpp plain_arguments.cpp plan.cpp
          warm_engines.cpp
  PUBLIC archreg_model archreg_registry)
