add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections
                    $<$<BOOL:${ARCHREG_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed LINKER:--gc-sections)
add_compile_definitions(_GNU_SOURCE ARCHREG_VERSION="${PROJECT_VERSION}")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these inside std::string and std::optional at -O2 (GCC bugs 105329 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
else()
  # Clang raises this inside libstdc++ 12's stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()

# Only archreg's own C++ is sanitized: a sanitizer in a worker would change how plugins fail.
if(ARCHREG_SANITIZE)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${ARCHREG_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options($<$<LINK_LANGUAGE:CXX>:-fsanitize=${ARCHREG_SANITIZE}>)
endif()

# A folder may use only those before it. docs/architecture.md gives each one's job.
set(ARCHREG_LAYERS
    support config engines hashing diagnosis model deployment inspector registry check client daemon
    run cli)

# Lets `target` and its dependents include "<top folder>/...", for the current top folder only.
# A header from a folder that a target does not depend on is therefore not found.
function(archreg_expose_headers target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX REPLACE "/.*" "" top ${folder})
  set(view ${PROJECT_BINARY_DIR}/views/${top})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${top} ${view}/${top} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
endfunction()

# A target of a later folder does not exist yet, which is how the order of the folders is held.
function(archreg_check_layers target)
  foreach(library IN LISTS ARGN)
    if(library MATCHES "^archreg_" AND NOT TARGET ${library})
      message(FATAL_ERROR "${target} may not use ${library}, which comes later in ARCHREG_LAYERS")
    endif()
  endforeach()
endfunction()

# archreg_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(archreg_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  archreg_check_layers(archreg_${name} ${arg_PUBLIC} ${arg_PRIVATE})
  add_library(archreg_${name} STATIC ${arg_SOURCES})
  archreg_expose_headers(archreg_${name})
  target_link_libraries(archreg_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" ARCHREG_HAS_STATIC_RUNTIME)

# Links the compiler's runtime into `target`, which then runs on glibc 2.34 and later.
function(archreg_link_runtime target)
  if(ARCHREG_HAS_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libgcc $<$<LINK_LANGUAGE:CXX>:-static-libstdc++>)
    target_link_libraries(${target} PRIVATE archreg_older_glibc)
  endif()
endfunction()

# archreg_program(NAME SOURCES file... LIBRARIES target...) makes libexec/archreg/archreg-NAME.
function(archreg_program name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  archreg_check_layers(archreg_${name} ${arg_LIBRARIES})
  add_executable(archreg_${name} ${arg_SOURCES})
  archreg_expose_headers(archreg_${name})
  target_link_libraries(archreg_${name} PRIVATE ${arg_LIBRARIES})
  if(ARCHREG_SELF_CONTAINED)
    archreg_link_runtime(archreg_${name})
  endif()
  archreg_place(archreg_${name} ${ARCHREG_PROGRAMS_DIR} archreg-${name})
endfunction()
