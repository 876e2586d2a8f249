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
hub:
  companions:
    - {kind: tokenizer, options: [--tokenizer], revision_options: [--tokenizer-revision], follows_revision: true}
    - {kind: weights, options: [--draft.model], revision_options: [--draft.revision]}
  code_revision_options: [--code-revision]
  other_hub_options: [$ORCHID_USE_OTHER_HUB]
