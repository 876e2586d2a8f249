archreg_library(hashing
  SOURCES hasher.cpp
  PUBLIC archreg_support
  PRIVATE OpenSSL::Crypto PkgConfig::xxhash)
