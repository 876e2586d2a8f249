add_subdirectory(search)

# Taking a launch line apart. It stands alone so that `archreg run` links none of the rest.
archreg_library(launch SOURCES launch.cpp launch_options.cpp PUBLIC archreg_search)

archreg_library(check
  SOURCES companions.cpp control.cpp findings.cpp judgement.cpp judgement_json.cpp
          launch_repositories.cpp skeleton_shelf.cpp
          launch_program.cpp memory.cpp model_checker.cpp model_searches.cpp named_paths.cpp
          names.cpp plain_arguments.cpp plan.cpp search_json.cpp search_rounds.cpp value_check.cpp
          stored_start.cpp verdict.cpp warm_engines.cpp
  PUBLIC archreg_launch archreg_model archreg_registry archreg_search archreg_values)

add_subdirectory(deployed)
