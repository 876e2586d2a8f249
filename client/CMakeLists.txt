# Talking to a daemon; shared with the CLI. Nothing here may use fmt or OpenSSL, which libarchreg
# would then bring into its host.
archreg_library(daemon_client
  SOURCES cancellation.cpp daemon_client.cpp http_connection.cpp
  PUBLIC archreg_support
  PRIVATE Boost::headers)

add_library(archreg SHARED answer.cpp answer_parts.cpp client.cpp program.cpp)
target_include_directories(archreg PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(archreg PRIVATE ARCHREG_LIBRARY_TO_BIN="${ARCHREG_LIBRARY_TO_BIN}")
target_link_libraries(archreg PRIVATE archreg_daemon_client ${CMAKE_DL_LIBS})
target_link_options(archreg PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT ARCHREG_SANITIZE)
  archreg_link_runtime(archreg)
  target_link_options(archreg PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(archreg PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
archreg_place(archreg ${CMAKE_INSTALL_LIBDIR} archreg EXPORT archreg)
add_library(archreg::archreg ALIAS archreg)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/archreg)
write_basic_package_version_file(archreg-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT archreg NAMESPACE archreg:: FILE archreg-config.cmake DESTINATION ${package_folder}
        COMPONENT development)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/archreg-config-version.cmake DESTINATION ${package_folder}
        COMPONENT development)
install(DIRECTORY include/ TYPE INCLUDE
        COMPONENT development)

file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
string(REGEX REPLACE "/$" "" pkgconfig_to_prefix ${pkgconfig_to_prefix})
configure_file(archreg.pc.in archreg.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/archreg.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

add_subdirectory(python)
