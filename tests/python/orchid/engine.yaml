runtime: python
adapter: adapter.py
errors: errors.yaml
formats: [huggingface]
runs_model_code: true
programs: [orchid, orchid-chat]
launch:
  subcommands: [serve]
  modules: [orchid.server]
  model_options: [--model, --model=, -m]
  revision_options: [--revision]
  programs: [orchid]
variables: [ORCHID_*]
