# C, with nothing but libc: a libstdc++ or libcrypto of the worker's own would take the place of
# the one that a plugin needs.
add_executable(archreg_worker
  channel.c description.c last_words.c loader_hooks.c native_worker.c rehearsal.c)
target_link_libraries(archreg_worker PRIVATE archreg_plugin_abi ${CMAKE_DL_LIBS} Threads::Threads)
archreg_link_runtime(archreg_worker)
target_link_options(archreg_worker PRIVATE
  LINKER:--export-dynamic-symbol=dlopen LINKER:--export-dynamic-symbol=dlclose)
# The dlopen hook depends on a tail call, in every build type.
set_source_files_properties(loader_hooks.c PROPERTIES COMPILE_OPTIONS -O2)
archreg_place(archreg_worker ${ARCHREG_PROGRAMS_DIR} archreg-worker)

add_library(archreg_digest_probe MODULE channel.c digest_probe.c)
target_link_libraries(archreg_digest_probe PRIVATE ${CMAKE_DL_LIBS})
archreg_place(archreg_digest_probe ${ARCHREG_PRIVATE_DIR} digest_probe)

file(GLOB python_worker CONFIGURE_DEPENDS python/archreg_worker/*.py)
archreg_place_files(${ARCHREG_PRIVATE_DIR}/python python/worker.py)
archreg_place_files(${ARCHREG_PRIVATE_DIR}/python/archreg_worker ${python_worker})
