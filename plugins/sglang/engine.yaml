runtime: python
adapter: adapter.py
package: sglang
formats: [huggingface, mistral]
runs_model_code: true
stages: [config, tokenizer, build, weights, memory, serving]

errors: [errors.yaml, library_errors.yaml]
fixes: fixes.yaml
control: control.skeleton

programs: [sglang]
launch:
  subcommands: [serve]
  modules: [sglang.launch_server]
  model_options: [--model-path, --model-path=, --model, --model=]
  settings_options: [--config]
  revision_options: [--revision, --revision=]
  ready: [The server is fired up and ready to roll]
  logged_model: "server_args=.*model_path'?[=:] ?'([^']+)'"
  guide: log.yaml
  port: 30000

hub:
  companions:
    - {kind: tokenizer, options: [--tokenizer-path], follows_revision: true}
    - {kind: weights, options: [--lora-paths, --lora-paths.lora_path]}
    - kind: weights
      options: [--speculative-draft-model-path, --speculative-draft-model]
      revision_options: [--speculative-draft-model-revision]
  other_hub_options: [$SGLANG_USE_MODELSCOPE]

install:
  sglang: uv sglang --prerelease=allow

variables: [CUDA_VISIBLE_DEVICES, SGLANG_LOGGING_CONFIG_PATH]
shown_variables: [SGLANG_PLUGINS, SGLANG_PLATFORM, SGLANG_USE_CPU_ENGINE, SGLANG_EXTERNAL_MODEL_PACKAGE, SGLANG_DISABLED_MODEL_ARCHS]
