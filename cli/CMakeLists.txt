add_subdirectory(text)

archreg_library(commands
  SOURCES answer_commands.cpp cache_commands.cpp check_command.cpp command_line.cpp command_table.cpp
          config_command.cpp daemon_checks.cpp doctor_command.cpp engines_commands.cpp explain_command.cpp
          fit_command.cpp health_command.cpp invocation.cpp model_checks.cpp model_operand.cpp
          model_reader.cpp
          engine_choice.cpp file_checks.cpp process_commands.cpp signal_stop.cpp snapshot_commands.cpp
  PUBLIC archreg_check archreg_daemon archreg_daemon_client archreg_deployed archreg_hub archreg_log
         archreg_snapshot archreg_text
  PRIVATE CLI11::CLI11)

archreg_program(cli SOURCES main.cpp LIBRARIES archreg_commands)

add_executable(archreg_launcher launcher.c)
target_include_directories(archreg_launcher PRIVATE ${PROJECT_BINARY_DIR}/views/support)
target_link_options(archreg_launcher PRIVATE -static)
archreg_place(archreg_launcher bin archreg)
