runtime: python
adapter: adapter.py
errors: errors.yaml
formats: [huggingface]
runs_model_code: true
programs: [orchid]
launch:
  subcommands: [serve]
  modules: [orchid.server]
  model_options: [--model, -m]
