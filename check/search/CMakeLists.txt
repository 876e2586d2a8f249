# The searches for a launch that starts. They are pure: they ask for rehearsals, and run none.
archreg_library(search
  SOURCES argument_moves.cpp differences.cpp draft.cpp engine_options.cpp fit_search.cpp
          fit_walk.cpp fix_command.cpp fix_search.cpp sizing_moves.cpp spelling.cpp splits.cpp
          blamed_parts.cpp trial.cpp
  PUBLIC archreg_hub archreg_model archreg_registry)
