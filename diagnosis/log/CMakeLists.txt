# Finding the root cause in a launch's output; shared by `archreg run` and `archreg explain`.
archreg_library(log
  SOURCES check_line.cpp failure_words.cpp launch_diagnosis.cpp log_line.cpp log_reader.cpp
          phrase_finder.cpp root_cause.cpp traceback.cpp
  PUBLIC archreg_diagnosis)
