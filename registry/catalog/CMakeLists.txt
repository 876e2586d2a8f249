archreg_library(catalog
  SOURCES answer_json.cpp catalog.cpp failures.cpp requirements.cpp
  PUBLIC archreg_inspector)
