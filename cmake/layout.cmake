# The build folder is laid out like the installed prefix, and programs find each other by
# relative paths, so both run in place and both can be moved.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Library folder, relative to the prefix")
include(GNUInstallDirs)

# A wheel carries this component alone; the others are "development" and "python".
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

set(ARCHREG_PROGRAMS_DIR libexec/archreg)
set(ARCHREG_PRIVATE_DIR lib/archreg)
file(RELATIVE_PATH ARCHREG_LIBRARY_TO_BIN /${CMAKE_INSTALL_LIBDIR} /bin)

# Builds `target` into `folder` of the build tree and installs it to the same folder of the prefix.
function(archreg_place target folder name)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  install(TARGETS ${target} ${ARGN} DESTINATION ${folder})
endfunction()

# The same for files that need no building.
function(archreg_place_files folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${PROJECT_BINARY_DIR}/${folder}/${name} COPYONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${folder}/${name} DESTINATION ${folder})
  endforeach()
endfunction()
