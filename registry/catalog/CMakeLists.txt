archreg_library(catalog
  SOURCES answer_json.cpp catalog.cpp failures.cpp rehearsal_json.cpp requirements.cpp
  PUBLIC archreg_inspector)
