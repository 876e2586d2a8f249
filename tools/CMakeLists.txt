add_subdirectory(text)
add_subdirectory(cli)
add_subdirectory(run)
add_subdirectory(launcher)
