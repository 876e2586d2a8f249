archreg_library(support
  SOURCES byte_size.cpp descriptor.cpp environment.cpp files.cpp host.cpp installation.cpp json.cpp
          output_file.cpp parallel.cpp printable.cpp scratch_folder.cpp secret_forms.cpp secrets.cpp
          shell_line.cpp spawn.cpp strings.cpp terminal.cpp trace.cpp
  PUBLIC external::fmt nlohmann_json::nlohmann_json Threads::Threads)
# Separate objects let libarchreg take the few it needs, and so not depend on libfmt.
set_source_files_properties(host.cpp output_file.cpp printable.cpp secret_forms.cpp secrets.cpp
                            shell_line.cpp terminal.cpp trace.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(archreg_older_glibc OBJECT older_glibc.c)
set_target_properties(archreg_older_glibc PROPERTIES UNITY_BUILD OFF)
