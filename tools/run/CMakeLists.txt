# A program of its own, so that no other command pays for loading libdw.
add_executable(archreg_run main.cpp run_diagnosis.cpp stderr_tap.cpp watched_command.cpp)
target_link_libraries(archreg_run PRIVATE archreg_diagnosis archreg_text archreg_tracing)
archreg_place(archreg_run ${ARCHREG_PROGRAMS_DIR} archreg-run)
