runtime: python
adapter: adapter.py
package: vllm
formats: [huggingface, mistral]
runs_model_code: true

errors: [errors.yaml, library_errors.yaml]
control: control.skeleton

programs: [vllm]
launch:
  subcommands: [serve]
  modules: [vllm.entrypoints.openai.api_server, vllm.entrypoints.cli.main]
  model_options: [--model, --model=]
  revision_options: [--revision, --revision=]
  ready: [Application startup complete]
  stopping: ['API server: shutdown triggered']
  logged_model: "non-default args: .*'model(?:_tag)?': '([^']+)'"
  port: 8000

variables: [VLLM_PLUGINS, VLLM_TARGET_DEVICE, VLLM_USE_MODELSCOPE, CUDA_VISIBLE_DEVICES]
shown_variables: [VLLM_PLUGINS, VLLM_TARGET_DEVICE, VLLM_USE_MODELSCOPE, VLLM_USE_V1]
