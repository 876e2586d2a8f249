archreg_library(cache
  SOURCES cache.cpp early_digests.cpp entry.cpp inputs.cpp
  PUBLIC archreg_hashing archreg_inspector)
