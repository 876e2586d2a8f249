# A program of its own, so that no other command pays for loading libdw.
archreg_program(run
  SOURCES bounded_child.cpp call_resumer.cpp engine_process.cpp fix_request.cpp fix_search.cpp
          helper_process.cpp hidden_package.cpp launch_watch.cpp light_touch.cpp main.cpp
          output_relay.cpp output_tap.cpp port_holder.cpp reporter.cpp run_diagnosis.cpp
          run_endings.cpp signal_relay.cpp watched_command.cpp
  LIBRARIES archreg_launch archreg_log archreg_tracing)
