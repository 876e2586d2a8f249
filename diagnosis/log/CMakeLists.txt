# Finding the root cause in a launch's output; shared by `archreg run` and `archreg explain`.
archreg_library(log
  SOURCES attempt_end.cpp attempts.cpp boxed_traceback.cpp check_line.cpp echoed_words.cpp
          failure_place.cpp failure_words.cpp launch_diagnosis.cpp launch_outcome.cpp
          launch_shortage.cpp launch_tables.cpp line_order.cpp log_excerpt.cpp log_guide.cpp
          log_line.cpp log_lines.cpp log_time.cpp logged_arguments.cpp logged_failures.cpp
          logged_gpu.cpp logged_secrets.cpp milestones.cpp next_steps.cpp phrase_finder.cpp
          place_diagnosis.cpp reading.cpp root_cause.cpp same_fault.cpp stall.cpp traceback.cpp
  PUBLIC archreg_diagnosis
  PRIVATE external::yaml)
