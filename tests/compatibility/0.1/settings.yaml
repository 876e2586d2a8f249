# Every key of this version.
plugin_dirs: [plugins]
plugin_files: [{path: extra.so, id: extra}]
engines:
  - llama.cpp=libllama.so
  - {kind: vllm, path: python, id: production}
plugin: extra
cache_dir: cache
cache_limit: 64
refresh: true
hash: sha256
timeout: 30
memory_limit: 4096
experiment_budget: 5
jobs: 3
ptrace: false
env:
  CUDA_VISIBLE_DEVICES: "0"
server: http://127.0.0.1:8421
token_file: token
trace: trace.json
json: true
socket: archreg.sock
socket_mode: "0660"
listen: 127.0.0.1:8421
allowed_hosts: [archreg.example]
require_architectures: [ExampleForCausalLM@extra+supports_lora]
