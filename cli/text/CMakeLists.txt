# Text for people, made from the same JSON that scripts get.
archreg_library(text
  SOURCES answer_text.cpp difference_text.cpp junit.cpp memory_text.cpp plan_text.cpp
          progress_line.cpp sarif.cpp verdict_table.cpp verdict_text.cpp
  PUBLIC archreg_diagnosis)
