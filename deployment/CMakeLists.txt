# Finds the launches in deployment files. It reads files, and starts no process.
archreg_library(deployment
  SOURCES charts.cpp checkout.cpp commands.cpp compose.cpp compose_service.cpp compose_text.cpp
          container_guide.cpp container_run.cpp containers.cpp deployment_files.cpp dockerfile.cpp gpus.cpp mounts.cpp survey.cpp
          slurm.cpp unknowns.cpp wrappers.cpp yaml_tree.cpp
          kubernetes/cluster.cpp kubernetes/kserve.cpp kubernetes/pod.cpp kubernetes/pod_gpus.cpp
          kubernetes/pod_variables.cpp kubernetes/workloads.cpp
          shell/arithmetic.cpp shell/braces.cpp shell/builtins.cpp shell/conditions.cpp
          shell/expansion.cpp shell/interpreter.cpp shell/parser.cpp shell/programs.cpp
          shell/state.cpp shell/variables.cpp shell/word_parser.cpp
  PUBLIC archreg_diagnosis
  PRIVATE external::yaml)
