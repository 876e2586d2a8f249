archreg_library(commands
  SOURCES answer_commands.cpp cache_commands.cpp check_command.cpp command_line.cpp command_table.cpp
          config_command.cpp daemon_checks.cpp doctor_command.cpp explain_command.cpp
          health_command.cpp invocation.cpp model_checks.cpp model_operand.cpp process_commands.cpp
          snapshot_commands.cpp
  PUBLIC archreg_daemon_client archreg_hub archreg_launch archreg_rehearsal archreg_server
         archreg_snapshot archreg_text
  PRIVATE CLI11::CLI11)

add_executable(archreg_cli main.cpp)
target_link_libraries(archreg_cli PRIVATE archreg_commands)
archreg_place(archreg_cli ${ARCHREG_PROGRAMS_DIR} archreg-cli)
