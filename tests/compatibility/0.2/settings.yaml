adapter_dirs: [adapters]
engines:
  - {kind: orchid, path: python, id: first}
require_models:
  - sound -- --context 64
keep_warm: true
