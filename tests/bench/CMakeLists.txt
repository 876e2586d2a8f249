# The benchmarks compile these themselves; the target is for the linters.
add_library(archreg_bench OBJECT EXCLUDE_FROM_ALL bare_loader.c busy.c round_trips.c)
target_link_libraries(archreg_bench PRIVATE archreg::archreg)
set_target_properties(archreg_bench PROPERTIES UNITY_BUILD OFF)
