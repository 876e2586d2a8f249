archreg_library(hashing
  SOURCES hasher.cpp store.cpp
  PUBLIC archreg_support
  PRIVATE OpenSSL::Crypto external::xxhash)
