archreg_library(server
  SOURCES access.cpp daemon.cpp http.cpp http_server.cpp listeners.cpp live_catalog.cpp log.cpp
          probes.cpp routes.cpp
  PUBLIC archreg_registry
  PRIVATE archreg_daemon_client Boost::headers spdlog::spdlog)
