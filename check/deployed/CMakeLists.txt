# Turns a launch that was found in a file into one that can be rehearsed on this host.
archreg_library(deployed
  SOURCES deployed_launch.cpp launch_version.cpp local_words.cpp settings_file.cpp
  PUBLIC archreg_check archreg_deployment)
