archreg_library(server
  SOURCES access.cpp daemon.cpp http.cpp http_server.cpp listeners.cpp live_catalog.cpp log.cpp
          metrics.cpp probes.cpp routes.cpp service.cpp service_manager.cpp status_page.cpp
  PUBLIC archreg_registry
  PRIVATE archreg_daemon_client archreg_model Boost::headers spdlog::spdlog)
