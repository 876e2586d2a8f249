runtime: python
adapter: adapter.py
errors: errors.yaml
fixes: fixes.yaml
formats: [huggingface]
stages: [config, tokenizer, build, weights, memory]
runs_model_code: true
programs: [moss]
launch:
  subcommands: [serve]
  model_options: [--model]
  revision_options: [--revision]
  ready: [moss is ready]
variables: [MOSS_*]
