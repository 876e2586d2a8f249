# A program of its own, so that no other command pays for loading libdw.
add_executable(archreg_run
  helper_process.cpp hidden_package.cpp light_touch.cpp main.cpp output_relay.cpp output_tap.cpp
  port_holder.cpp run_diagnosis.cpp signal_relay.cpp watched_command.cpp)
target_link_libraries(archreg_run PRIVATE archreg_launch archreg_text archreg_tracing)
archreg_place(archreg_run ${ARCHREG_PROGRAMS_DIR} archreg-run)
