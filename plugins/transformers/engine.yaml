runtime: python
adapter: adapter.py
package: transformers
formats: [huggingface]
runs_model_code: true

programs: [transformers, transformers-cli]
installed_with: [vllm]

variables: [USE_TORCH, USE_TF, USE_FLAX]
