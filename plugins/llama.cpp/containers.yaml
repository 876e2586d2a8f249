images:
  - names: &names [ggml-org/llama.cpp, ggerganov/llama.cpp]
    tag: '^server(?:-[a-z]+\d*)*?(?:--?b(\d+))?$'
    entry_point: [/app/llama-server]
    folder: /app
  # The others start a chat, or a script that chooses among the tools.
  - names: *names
    tag: '^.*-b(\d+)$|'
    entry_point: [/app/tools.sh]
    folder: /app
other_tags: '[:-]b(\d{4,5})(?:-|$)'

hints: [llama.cpp, llama-cpp, llama_cpp, llamacpp, llama-server, llama_server]
command: [llama-server]
telltales: [--n-gpu-layers, -ngl, --ctx-size, -hf, --hf-repo, '*.gguf']
other_servers: [llama_cpp.server]

variables: [GGML_*]
labels: [--alias, -a, --host, --api-key, --api-prefix, --hf-token, -hft, --chat-template, --grammar, -ot,
         --override-tensor, --override-kv, -hf, -hfr, --hf-repo, -hff, --hf-file, -hfd, --hf-repo-draft,
         $LLAMA_ARG_ALIAS, $LLAMA_ARG_HOST, $LLAMA_ARG_API_PREFIX, $LLAMA_ARG_CHAT_TEMPLATE, $LLAMA_ARG_HF*,
         $LLAMA_ARG_OVERRIDE_TENSOR, $LLAMA_*_URL, $LLAMA_*_HOST, $LLAMA_*_PORT]
set_aside: [--log-file, --path, --slot-save-path, --media-path, --api-key-file, --ssl-key-file, --ssl-cert-file,
            $LLAMA_CACHE, $LLAMA_LOG_FILE, $LLAMA_ARG_STATIC_PATH, $LLAMA_ARG_SSL_*, $LLAMA_ARG_API_KEY_FILE]
code: [$GGML_BACKEND_PATH]
