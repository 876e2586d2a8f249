add_executable(archreg_cli
  answer_commands.cpp cache_commands.cpp check_command.cpp config_command.cpp doctor_command.cpp
  health_command.cpp invocation.cpp main.cpp snapshot_commands.cpp)
target_link_libraries(archreg_cli PRIVATE
  archreg_daemon_client archreg_model archreg_server archreg_snapshot archreg_text)
archreg_place(archreg_cli ${ARCHREG_PROGRAMS_DIR} archreg-cli)
