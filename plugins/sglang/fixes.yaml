# What the search for a fix knows of SGLang's launches. docs/adapters.md explains the keys.
command: [sglang, serve, --model-path]
context: [--context-length]
concurrency: [--max-running-requests]
# The memory stage sizes the pools for so many requests, so `fit` has to name any more than one.
usual_concurrency: 1
splits:
  - [--tp-size, --tensor-parallel-size, --tp]
  - [--pp-size, --pipeline-parallel-size]
fit_may_change:
  - --mem-fraction-static
  - --chunked-prefill-size
  - --max-running-requests
  - --cuda-graph-max-bs-decode
  - --cuda-graph-backend-prefill
  - --swa-full-tokens-ratio
  - --mamba-full-memory-ratio
  - --ep-size

renamed:
  # Earlier releases of SGLang.
  --cuda-graph-max-bs: [--cuda-graph-max-bs-decode $VALUE]
  --cuda-graph-bs: [--cuda-graph-bs-decode $VALUE]
  --piecewise-cuda-graph-max-tokens: [--cuda-graph-max-bs-prefill $VALUE]
  --piecewise-cuda-graph-tokens: [--cuda-graph-bs-prefill $VALUE]
  --piecewise-cuda-graph-compiler: []
  --disable-piecewise-cuda-graph: [--cuda-graph-backend-prefill disabled]
  --enable-piecewise-cuda-graph: []
  --enforce-piecewise-cuda-graph: []
  --enable-breakable-cuda-graph: [--cuda-graph-backend-prefill breakable]
  --enable-flashinfer: [--attention-backend flashinfer]
  --enable-flashinfer-mla: [--attention-backend flashinfer]
  --enable-flashmla: [--attention-backend flashmla]
  --disable-flashinfer: [--attention-backend triton]
  --disable-flashinfer-sampling: [--sampling-backend pytorch]
  --attention-reduce-in-fp32: [--triton-attention-reduce-in-fp32]
  --nsa-prefill-backend: [--dsa-prefill-backend $VALUE]
  --nsa-prefill: [--dsa-prefill-backend $VALUE]
  --nsa-decode-backend: [--dsa-decode-backend $VALUE]
  --nsa-decode: [--dsa-decode-backend $VALUE]
  --enable-ep-moe: []
  --enable-deepep-moe: [--moe-a2a-backend deepep]
  --enable-flashinfer-moe: [--moe-runner-backend flashinfer_cutlass]
  --enable-flashinfer-cutlass-moe: [--moe-runner-backend flashinfer_cutlass]
  --enable-flashinfer-cutedsl-moe: [--moe-runner-backend flashinfer_cutedsl]
  --enable-flashinfer-trtllm-moe: [--moe-runner-backend flashinfer_trtllm]
  --enable-flashinfer-mxfp4-moe: [--moe-runner-backend flashinfer_mxfp4]
  --enable-triton-kernel-moe: [--moe-runner-backend triton_kernel]
  --mamba-scheduler-strategy: [--mamba-radix-cache-strategy $VALUE]
  --hybrid-kvcache-ratio: []
  --speculative-attention-backend: [--speculative-attention-mode $VALUE]
  --schedule-heuristic: [--schedule-policy $VALUE]
  --max-num-reqs: [--max-running-requests $VALUE]
  --max-micro-batch-size: [--pp-max-micro-batch-size $VALUE]
  --file-storage-pth: [--file-storage-path $VALUE]
  --disable-disk-cache: [--disable-outlines-disk-cache]
  --stream-output: [--incremental-streaming-output]
  --enable-llama4-multimodal: [--enable-multimodal]
  --enable-gemma3-multimodal: [--enable-multimodal]
  --enable-mla: []
  --disable-mla: []
  --enable-overlap-schedule: []
  --disable-regex-jump-forward: []
  --disable-jump-forward: []
  --enable-nan-detection: []
  --enable-double-sparsity: []
  --torchao-config: []
  --collect-tokens-histogram: []
  --additional-ports: []
  --pp: [--pp-size $VALUE]

  # vLLM's names.
  -tp: [--tp-size $VALUE]
  -pp: [--pp-size $VALUE]
  -dp: [--dp-size $VALUE]
  -q: [--quantization $VALUE]
  --max-model-len: [--context-length $VALUE]
  --gpu-memory-utilization: [--mem-fraction-static $VALUE]
  --max-num-seqs: [--max-running-requests $VALUE]
  --max-num-batched-tokens: [--chunked-prefill-size $VALUE]
  --block-size: [--page-size $VALUE]
  --enforce-eager:
    - --cuda-graph-backend-decode disabled --cuda-graph-backend-prefill disabled
    - --disable-cuda-graph
  --max-cudagraph-capture-size: [--cuda-graph-max-bs-decode $VALUE]
  --no-enable-prefix-caching: [--disable-radix-cache]
  --no-enable-chunked-prefill: [--chunked-prefill-size -1]
  --no-async-scheduling: [--disable-overlap-schedule]
  --seed: [--random-seed $VALUE]
  --tokenizer: [--tokenizer-path $VALUE]
  --hf-overrides: [--json-model-override-args $VALUE]
  --limit-mm-per-prompt: [--limit-mm-data-per-request $VALUE]
  --lora-modules: [--lora-paths $VALUE]
  --max-loras: [--max-loras-per-batch $VALUE]
  --max-cpu-loras: [--max-loaded-loras $VALUE]
  --guided-decoding-backend: [--grammar-backend $VALUE]
  --scheduling-policy: [--schedule-policy $VALUE]
  --root-path: [--fastapi-root-path $VALUE]
  --uvicorn-log-level: [--log-level-http $VALUE]
  --enable-log-requests: [--log-requests]
  --enable-prompt-tokens-details: [--enable-cache-report]
  --enable-sleep-mode: [--enable-memory-saver]
  --enable-expert-parallel: []
  --enable-prefix-caching: []
  --enable-chunked-prefill: []
  --enable-auto-tool-choice: []
  --enable-reasoning: []
  --async-scheduling: []
  --disable-log-requests: []
  --disable-log-stats: []
  --distributed-executor-backend: []
  --swap-space: []

synonyms:
  fp16: [float16]
  f16: [float16]
  bf16: [bfloat16]
  fp32: [float32]
  fp8: [fp8_e4m3]
  e4m3: [fp8_e4m3]
  e5m2: [fp8_e5m2]
  fp8_e4m3fn: [fp8_e4m3]
  fp4: [nvfp4, modelopt_fp4]
  nvfp4: [modelopt_fp4]
  bnb: [bitsandbytes]
  flash_attn: [fa3]
  flash_attention: [fa3]
  flashattention: [fa3]
  flash_attention_2: [fa3]
  fa2: [fa3]
  triton_attn: [triton]
  sdpa: [torch_native]
  torch_sdpa: [torch_native]
  guidance: [llguidance]
  warn: [warning]
  trace: [debug]
  verbose: [debug]
  mtp: [NEXTN]
  llama3_json: [llama3]
  llama4_json: [llama3]
  llama4_pythonic: [pythonic]
  qwen3: [qwen]
  qwen2.5: [qwen]
  qwen3_xml: [qwen3_coder]
  deepseek_v3: [deepseekv3, deepseek-v3]
  deepseek_v31: [deepseekv31]
  deepseek_v32: [deepseekv32]
  deepseek_v4: [deepseekv4, deepseek-v4]
  openai: [gpt-oss]
  openai_gptoss: [gpt-oss]
  glm4_moe: [glm45]
  hunyuan_a13b: [hunyuan]

never:
  - --help
  - --trust-remote-code
  - --trust-request-chat-template
  - --trust-mm-content-hashes
  - --enable-custom-logit-processor
  - --load-format dummy
  - --speculative-draft-load-format dummy
  - --skip-server-warmup
  - --skip-tokenizer-init
  - --allow-auto-truncate
  - --no-lora-strict-loading
  - --delete-ckpt-after-loading
  - SGLANG_ALLOW_*
  - SGLANG_SKIP_*
  - SGLANG_IS_IN_CI=*
kept:
  - --api-key
  - --admin-api-key
  - --ssl-*
  - --host
  - --allowed-media-domains
  - --model-checksum
  - --lora-strict-loading
  - --enable-watermark
  - --watermark-config
  - --lora-paths
  - --lora-modules
  - --config
  - --chat-template
  - --revision

costs:
  '!--enable-prefix-caching': ''
  '!--enable-chunked-prefill': ''
  '!--enable-auto-tool-choice': ''
  '!--enable-reasoning': ''
  '!--async-scheduling': ''
  '!--disable-log-*': ''
  '!--enable-mla': ''
  '!--enable-overlap-schedule': ''
  '!--enable-piecewise-cuda-graph': ''
  '!--disable-*jump-forward': ''
  '!--enable-e[px]*': Each expert is split over the GPUs, unless the launch has --ep-size.
  '!--*attention-backend': SGLang chooses the attention backend.
  '!--kv-cache-dtype': The KV cache has the model's own type, and may hold fewer tokens.
  '!--quantization': The model runs in the type of its checkpoint.
  '!--lora-target-modules': Adapters that are loaded later may target only what the first ones do.
  '--dtype *': The model runs in $VALUE, and not in the type that the launch named.
  '--kv-cache-dtype *': The KV cache is kept in $VALUE.
  '--*attention-backend *': Attention runs on the $VALUE backend.
  '--quantization *': The weights are quantised to $VALUE, which changes the model's answers a little.
  '--cpu-offload-gb *': $VALUE GiB of each GPU's weights stay in main memory, which slows every token a lot.
  '--mem-fraction-static *': The weights and the cache take a share of $VALUE of each GPU.
  '--chunked-prefill-size *': Prompts are read $VALUE tokens at a time, so long ones take longer.
  '--max-running-requests *': At most $VALUE requests run at once.
  '--cuda-graph-max-bs-decode *': Batches of more than $VALUE requests decode without CUDA graphs, and so more slowly.
  '--cuda-graph-backend-prefill disabled': Prompts are read without CUDA graphs, which slows short ones.
  '--swa-full-tokens-ratio *': The sliding-window pool holds $VALUE of the full pool's tokens.
  '--mamba-full-memory-ratio *': The pool for Mamba's state gets $VALUE times the KV cache's memory.
  '--max-mamba-cache-size *': The pool for Mamba's state has $VALUE slots, which bounds the requests that run at once.
  '--max-lora-rank *': Each slot for an adapter takes the memory of rank $VALUE.
  '--ep-size *': The experts are parted into $VALUE groups, whose loads may be uneven.
  '--dp-size *': It runs $VALUE copies of the model.
