add_library(archreg_fuzz_targets STATIC deployment_target.cpp targets.cpp)
archreg_expose_headers(archreg_fuzz_targets)
target_link_libraries(archreg_fuzz_targets PUBLIC archreg_deployed archreg_hub archreg_log)
target_compile_definitions(archreg_fuzz_targets PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(archreg_fuzz_targets archreg_adapters archreg_example)

# Only the fuzz preset can link it; elsewhere the target is for the linters.
add_executable(archreg_fuzzer EXCLUDE_FROM_ALL libfuzzer_entry.cpp)
target_link_libraries(archreg_fuzzer PRIVATE archreg_fuzz_targets)
target_link_options(archreg_fuzzer PRIVATE -fsanitize=fuzzer)
