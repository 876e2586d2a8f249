image: vllm/vllm-openai:v0.36.0
model: HuggingFaceTB/SmolLM2-135M-Instruct
gpu: NVIDIA-L4
# This is more than the model has. docs/files.md shows the refusal, and the fix.
context: 16384
