runtime: native
adapter: libadapter.so
formats: [gguf]

programs: [llama-server, llama-cli]
library: libllama.so
library_folders: [lib, lib64, bin, build/bin]

shown_variables: [GGML_BACKEND_PATH]

errors: errors.yaml
launch:
  model_options: [--model, -m]
  programs: [llama-server]
  ready: [server is listening on http, starting the main loop, all slots are idle]
  logged_model: "load_model: loading model '([^']+)'"
  port: 8080
