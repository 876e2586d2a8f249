archreg_library(support
  SOURCES descriptor.cpp environment.cpp files.cpp host.cpp installation.cpp json.cpp
          parallel.cpp printable.cpp spawn.cpp strings.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
