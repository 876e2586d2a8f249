archreg_library(daemon
  SOURCES access.cpp check_queue.cpp check_routes.cpp daemon.cpp http.cpp http_server.cpp input_watch.cpp
          listeners.cpp live_catalog.cpp log.cpp metrics.cpp probes.cpp required_models.cpp routes.cpp
          service.cpp service_manager.cpp status_page.cpp
  PUBLIC archreg_check
  PRIVATE archreg_daemon_client Boost::headers)
