archreg_library(values
  SOURCES encoding.cpp file_scan.cpp kernels.cpp stored_tensor.cpp tensor_role.cpp value_story.cpp
          weight_files.cpp zero_finder.cpp zero_judgement.cpp
  PUBLIC archreg_model)
