archreg_library(diagnosis
  SOURCES diagnose.cpp diagnosis_json.cpp evidence.cpp experiments.cpp rules_ending.cpp
          rules_environment.cpp rules_loader.cpp rules_plugin.cpp rules_python.cpp
          rules_refusal.cpp rules_launch.cpp package_pins.cpp suspects.cpp tensor_story.cpp
  PUBLIC archreg_elf archreg_protocol
  PRIVATE archreg_plugin_abi)
