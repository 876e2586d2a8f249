runtime: native
adapter: libadapter.so
formats: [gguf]
stages: [config, tokenizer, build, weights, memory, serving]

programs: [llama-server, llama-cli]
library: libllama.so
library_folders: [lib, lib64, bin, build/bin, lib/ollama, llama_cpp/lib, lib*/python3*/*-packages/llama_cpp/lib]
bundled_with: [ollama, python3]

install:
  llama.cpp: conda llama.cpp --build=cpu*

variables: [LLAMA_ARG_*]
shown_variables: [GGML_BACKEND_PATH]

hub:
  companions:
    - kind: gguf
      options: [-hfd, -hfrd, --hf-repo-draft, --spec-draft-hf, $LLAMA_ARG_SPEC_DRAFT_HF_REPO, $LLAMA_ARG_HFD_REPO]
      local_options: [--model-draft, -md, --spec-draft-model, $LLAMA_ARG_SPEC_DRAFT_MODEL, $LLAMA_ARG_MODEL_DRAFT]
  offline_options: [--offline, $LLAMA_OFFLINE, $LLAMA_ARG_OFFLINE]
  no_projector_options: [--no-mmproj, --no-mmproj-auto, $LLAMA_ARG_NO_MMPROJ, $LLAMA_ARG_MMPROJ_AUTO=off,
                         --mmproj, -mm, $LLAMA_ARG_MMPROJ, --mmproj-url, -mmu, $LLAMA_ARG_MMPROJ_URL]
  head_options: [--spec-type, $LLAMA_ARG_SPEC_TYPE]

errors: errors.yaml
fixes: fixes.yaml
control: control.skeleton
launch:
  model_options: [--model, -m, $LLAMA_ARG_MODEL]
  hub_options: [-hf, -hfr, --hf-repo, $LLAMA_ARG_HF_REPO]
  hub_file_options: [-hff, --hf-file, $LLAMA_ARG_HF_FILE]
  folder_options: [--models-dir, $LLAMA_ARG_MODELS_DIR]
  projector_option: --mmproj
  unread_options: [--models-preset, $LLAMA_ARG_MODELS_PRESET, -mu, --model-url, $LLAMA_ARG_MODEL_URL,
                   -dr, --docker-repo, $LLAMA_ARG_DOCKER_REPO]
  usual_quant: [Q4_K_M, Q8_0]
  programs: [llama-server]
  commands: [llama serve, llama server]
  ready: [server is listening on http, starting the main loop]
  logged_model: "load_model: loading model '([^']+)'"
  guide: log.yaml
  port: 8080
