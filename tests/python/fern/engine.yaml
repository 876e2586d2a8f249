runtime: python
adapter: adapter.py
errors: errors.yaml
fixes: fixes.yaml
formats: [huggingface]
stages: [config, tokenizer, build, weights, memory]
programs: [fern]
launch:
  subcommands: [serve]
  model_options: [--model]
  revision_options: [--revision]
variables: [FERN_*]
