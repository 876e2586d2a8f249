archreg_library(hashing
  SOURCES hasher.cpp
  PUBLIC archreg_support
  PRIVATE OpenSSL::Crypto external::xxhash)
