add_executable(archreg_launcher launcher.c)
target_include_directories(archreg_launcher PRIVATE ${PROJECT_BINARY_DIR}/views/support)
target_link_options(archreg_launcher PRIVATE -static)
archreg_place(archreg_launcher bin archreg)
