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

# archreg_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(archreg_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(archreg_${name} STATIC ${arg_SOURCES})
  archreg_expose_headers(archreg_${name})
  target_link_libraries(archreg_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
