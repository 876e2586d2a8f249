find_package(GTest REQUIRED)
include(GoogleTest)

# Unoptimised, because tests spend their time compiling and waiting for processes.
add_compile_options(-O0)

add_library(archreg_test_harness STATIC harness/child.cpp harness/daemon.cpp harness/sandbox.cpp)
archreg_expose_headers(archreg_test_harness)
target_link_libraries(archreg_test_harness PUBLIC GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_definitions(archreg_test_harness PUBLIC
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" BUILD_FOLDER="${PROJECT_BINARY_DIR}"
  CMAKE_PROGRAM="${CMAKE_COMMAND}" SANITIZERS="${ARCHREG_SANITIZE}")
add_dependencies(archreg_test_harness archreg_programs)

# Tests compile these themselves; the target is for the linters.
add_library(archreg_test_libraries OBJECT harness/no_md5_provider.c compatibility/0.1/plugin.c
            compatibility/0.1/client.c)
set_target_properties(archreg_test_libraries PROPERTIES UNITY_BUILD OFF)

function(archreg_tests name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE archreg_test_harness ${arg_LIBRARIES})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES LABELS ${name})
endfunction()

add_subdirectory(bench)
add_subdirectory(fuzz)
file(GLOB unit_sources CONFIGURE_DEPENDS check/*.cpp cli/*.cpp config/*.cpp
     deployment/*.cpp diagnosis/*.cpp engines/*.cpp fuzz/*_test.cpp hashing/*.cpp model/*.cpp
     registry/*.cpp support/*.cpp)
archreg_tests(unit SOURCES ${unit_sources}
              LIBRARIES archreg_commands archreg_fuzz_targets archreg_tracing)

# These use only what is installed: the programs and the public library.
file(GLOB end_to_end_sources CONFIGURE_DEPENDS end_to_end/*.cpp)
archreg_tests(end_to_end SOURCES ${end_to_end_sources} LIBRARIES archreg::archreg)

# Not searched for: tools/setup configures on hosts that have no Python yet.
set(ARCHREG_PYTHON /usr/bin/python3 CACHE FILEPATH "The interpreter that has pytest")
file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py python/slow_*.py)
if(ARCHREG_SANITIZE)
  # A sanitizer needs descriptors and processes of its own, so it cannot be run short of them.
  # It also holds on to freed memory.
  set(selection -k "not exhausted_resources and not memory_does_not_grow")
endif()
foreach(file IN LISTS python_tests)
  cmake_path(GET file STEM name)
  # The slow ones spend their time in engines and installers rather than in archreg's own code,
  # and an unsanitized Python cannot load a sanitized libarchreg.
  if(ARCHREG_SANITIZE AND name MATCHES "^slow_|test_package|test_docs")
    continue()
  endif()
  add_test(NAME python.${name} COMMAND ${ARCHREG_PYTHON} -B -m pytest -q ${file} ${selection})
  set_tests_properties(python.${name} PROPERTIES LABELS python TIMEOUT 1500
    ENVIRONMENT ARCHREG_BUILD_DIR=${PROJECT_BINARY_DIR}
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
# It is by far the longest, so it must not be the last to start.
if(TEST python.slow_vllm)
  set_tests_properties(python.slow_vllm PROPERTIES COST 1000)
endif()
