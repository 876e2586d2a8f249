archreg_library(check
  SOURCES launch.cpp load_verdict.cpp memory.cpp model_checker.cpp names.cpp plain_arguments.cpp
          plan.cpp warm_engines.cpp
  PUBLIC archreg_model archreg_registry)
