runtime: python
adapter: adapter.py
package: vllm
formats: [huggingface, mistral]
runs_model_code: true

programs: [vllm]

variables: [VLLM_PLUGINS, VLLM_TARGET_DEVICE, VLLM_USE_MODELSCOPE, CUDA_VISIBLE_DEVICES]
shown_variables: [VLLM_PLUGINS, VLLM_TARGET_DEVICE, VLLM_USE_MODELSCOPE, VLLM_USE_V1]
