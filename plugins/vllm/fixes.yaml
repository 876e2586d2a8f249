# How to change a launch of vLLM. docs/adapters.md describes the keys.

command: [vllm, serve]
context: [--max-model-len]
concurrency: [--max-num-seqs]
usual_concurrency: 128
splits: [[--tensor-parallel-size, -tp], [--pipeline-parallel-size, -pp]]
fit_may_change:
  - --dtype
  - --enable-expert-parallel
  - --gpu-memory-utilization
  - --kv-cache-memory-bytes
  - --max-num-batched-tokens
  - --max-num-seqs
  - VLLM_CPU_KVCACHE_SPACE

renamed:
  # Of older versions. translations.py has the first three.
  --task: []
  --rope-scaling: []
  --rope-theta: []
  --disable-log-requests: [--no-enable-log-requests]
  --guided-decoding-backend: [--structured-outputs-config.backend $VALUE]
  --guided-decoding-disable-any-whitespace: [--structured-outputs-config.disable_any_whitespace true]
  --guided-decoding-disable-additional-properties: [--structured-outputs-config.disable_additional_properties true]
  --speculative-model: [--speculative-config.model $VALUE]
  --num-speculative-tokens: [--speculative-config.num_speculative_tokens $VALUE]
  --speculative-model-quantization: [--speculative-config.quantization $VALUE]
  --speculative-draft-tensor-parallel-size: [--speculative-config.draft_tensor_parallel_size $VALUE]
  -spec-draft-tp: [--speculative-config.draft_tensor_parallel_size $VALUE]
  --speculative-max-model-len: [--speculative-config.max_model_len $VALUE]
  --ngram-prompt-lookup-max: [--speculative-config.prompt_lookup_max $VALUE]
  --ngram-prompt-lookup-min: [--speculative-config.prompt_lookup_min $VALUE]
  --override-pooler-config: [--pooler-config $VALUE]
  --cuda-graph-sizes: [--max-cudagraph-capture-size $VALUE, --cudagraph-capture-sizes $VALUE]
  --disable-mm-preprocessor-cache: [--mm-processor-cache-gb 0]
  --enable-multimodal-encoder-data-parallel: [--mm-encoder-tp-mode data]
  --eplb-window-size: [--eplb-config.window_size $VALUE]
  --eplb-step-interval: [--eplb-config.step_interval $VALUE]
  --eplb-log-balancedness: [--eplb-config.log_balancedness true]
  --num-redundant-experts: [--eplb-config.num_redundant_experts $VALUE]
  --log-config-file: [VLLM_LOGGING_CONFIG_PATH=$VALUE]
  --worker-use-ray: [--distributed-executor-backend ray]
  --enable-reasoning: []
  --calculate-kv-scales: []
  --device: []
  --disable-async-output-proc: []
  --disable-cascade-attn: []
  --disable-frontend-multiprocessing: []
  --enable-lora-bias: []
  --enable-prompt-adapter: []
  --engine-use-ray: []
  --guided-decoding-disable-fallback: []
  --lora-extra-vocab-size: []
  --max-context-len-to-capture: []
  --max-long-partial-prefills: []
  --max-num-partial-prefills: []
  --max-seq-len-to-capture: []
  --multi-step-stream-outputs: []
  --num-lookahead-slots: []
  --num-scheduler-steps: []
  --preemption-mode: []
  --scheduler-delay-factor: []
  --swap-space: []
  --tokenizer-pool-size: []
  --tokenizer-pool-type: []
  --use-v2-block-manager: []

  # Of newer versions.
  --attention-backend: [VLLM_ATTENTION_BACKEND=$VALUE]
  --attention-config.backend: [VLLM_ATTENTION_BACKEND=$VALUE]
  --all2all-backend: [VLLM_ALL2ALL_BACKEND=$VALUE]
  --cudagraph-capture-sizes: [--cuda-graph-sizes $VALUE]
  --max-cudagraph-capture-size: [--cuda-graph-sizes $VALUE]
  --device-memory-utilization: [--gpu-memory-utilization $VALUE]
  --disable-chunked-prefill: [--no-enable-chunked-prefill]
  --disable-expert-parallel: [--no-enable-expert-parallel]
  --disable-prefix-caching: [--no-enable-prefix-caching]
  --language-model-only: ['--limit-mm-per-prompt {"image":0,"video":0,"audio":0}']
  --log-level: [--uvicorn-log-level $VALUE]
  --pooler-config: [--override-pooler-config $VALUE]
  --spec-method: [--speculative-config.method $VALUE]
  --spec-model: [--speculative-config.model $VALUE]
  --spec-tokens: [--speculative-config.num_speculative_tokens $VALUE]
  --structured-outputs-config.backend: [--guided-decoding-backend $VALUE]
  -cc: [--compilation-config $VALUE]
  -ep: [--enable-expert-parallel]
  -sc: [--speculative-config $VALUE]

  # Of SGLang, llama.cpp and TGI.
  --context-length: [--max-model-len $VALUE]
  --ctx-size: [--max-model-len $VALUE]
  --max-context-length: [--max-model-len $VALUE]
  --max-seq-len: [--max-model-len $VALUE]
  --max-total-tokens: [--max-model-len $VALUE]
  --tp: [--tensor-parallel-size $VALUE]
  --tp-size: [--tensor-parallel-size $VALUE]
  --num-gpus: [--tensor-parallel-size $VALUE]
  --num-shard: [--tensor-parallel-size $VALUE]
  --pp: [--pipeline-parallel-size $VALUE]
  --pp-size: [--pipeline-parallel-size $VALUE]
  --dp: [--data-parallel-size $VALUE]
  --dp-size: [--data-parallel-size $VALUE]
  --enable-ep-moe: [--enable-expert-parallel]
  --mem-fraction-static: [--gpu-memory-utilization $VALUE]
  --cuda-memory-fraction: [--gpu-memory-utilization $VALUE]
  --max-running-requests: [--max-num-seqs $VALUE]
  --max-batch-size: [--max-num-seqs $VALUE]
  --max-concurrent-requests: [--max-num-seqs $VALUE]
  --parallel: [--max-num-seqs $VALUE]
  --chunked-prefill-size: [--max-num-batched-tokens $VALUE]
  --max-batch-prefill-tokens: [--max-num-batched-tokens $VALUE]
  --disable-cuda-graph: [--enforce-eager]
  --disable-radix-cache: [--no-enable-prefix-caching]
  --is-embedding: [--runner pooling]
  --json-model-override-args: [--hf-overrides $VALUE]
  --lora-paths: [--enable-lora --lora-modules $VALUE]
  --max-loras-per-batch: [--max-loras $VALUE]
  --quantize: [--quantization $VALUE]
  --random-seed: [--seed $VALUE]
  --tokenizer-path: [--tokenizer $VALUE]
  --torch-dtype: [--dtype $VALUE]
  --alias: [--served-model-name $VALUE]
  --hostname: [--host $VALUE]
  --enable-metrics: []
  --flash-attn: []
  --jinja: []
  --n-gpu-layers: []

synonyms:
  fp16: [float16]
  f16: [float16]
  torch.float16: [float16]
  bf16: [bfloat16]
  torch.bfloat16: [bfloat16]
  fp32: [float32]
  f32: [float32]
  torch.float32: [float32]
  float8: [fp8]
  e4m3: [fp8_e4m3]
  e5m2: [fp8_e5m2]
  fa2: [FLASH_ATTN]
  fa3: [FLASH_ATTN]
  flash_attention: [FLASH_ATTN]
  flash_attention_2: [FLASH_ATTN]
  flash_attn_vllm_v1: [FLASH_ATTN]
  triton: [TRITON_ATTN]
  triton_attn_vllm_v1: [TRITON_ATTN]
  safetensor: [safetensors]
  bnb: [bitsandbytes]
  qwen: [hermes]
  qwen2: [hermes]
  qwen25: [hermes]
  qwen2.5: [hermes]
  llama: [llama3_json]
  llama3: [llama3_json]
  gpt-oss: [openai, openai_gptoss]
  warn: [warning]
  '*': ['["*"]']

never:
  - --allow-deprecated-quantization
  - --headless
  - --help
  - --load-format dummy
  - --skip-mm-profiling
  - --skip-tokenizer-init
  - --tokens-only
  - --trust-*
  - VLLM_ALLOW_*
  - VLLM_SKIP_*

kept:
  - --allowed-headers
  - --allowed-media-domains
  - --allowed-methods
  - --allowed-origins
  - --api-key
  - --config
  - --host
  - --lora-modules
  - --middleware
  - --served-model-name
  - --ssl-*
  - --uds

costs:
  '--dtype *': The model runs in $VALUE, which is not the type that the launch would have used.
  '!--dtype': The model runs in the type that vLLM chooses for it.
  '!--kv-cache-dtype': The KV cache is in the model's own type, so it may hold fewer tokens.
  '!--attention-backend': vLLM chooses the attention backend.
  '!VLLM_ATTENTION_BACKEND': vLLM chooses the attention backend.
  '!--quantization': The weights are loaded as the checkpoint has them.
  '!--load-format': ''
  '!--config-format': ''
  '!--tokenizer-mode': ''
  '!--enable-reasoning': ''
  '!--use-v2-block-manager': ''
  '!--chat-template': Chats are rendered with the model's own template.
  '!--reasoning-parser': Any reasoning stays in the text of an answer.
  '!--enable-auto-tool-choice': The model cannot choose to call a tool.
  '--tool-call-parser *': Tool calls are read in the format of $VALUE. That parser loads, but only a request shows that the model writes its format.
  '--reasoning-parser *': Reasoning is read in the format of $VALUE. That parser loads, but only a request shows that the model writes its format.
  --enable-log-requests: Requests are logged too.
  --enable-expert-parallel: Each GPU holds whole experts, so the load may be less even.
  '--max-lora-rank *': Each adapter's slot takes the memory of rank $VALUE.
  '--max-num-seqs *': At most $VALUE requests run at once.
  '--max-num-batched-tokens *': A step takes at most $VALUE tokens.
  '--gpu-memory-utilization *': vLLM takes a share of $VALUE of each device's memory, and its KV cache grows or shrinks with that.
  '--kv-cache-memory-bytes *': The KV cache has a fixed size of $VALUE.
  'VLLM_CPU_KVCACHE_SPACE=*': The KV cache has a fixed size of $VALUE GiB.
  '!VLLM_CPU_KVCACHE_SPACE': ''
  '!--num-gpu-blocks-override': vLLM sizes the KV cache itself.
  --enforce-eager: It runs without compilation and CUDA graphs, so each token takes longer.
  '--limit-mm-per-prompt *': It takes text alone.
  '--quantization *': The weights are quantised with $VALUE, which changes the answers a little.
  '--cpu-offload-gb *': $VALUE GiB of each GPU's weights stay in the host's memory, which was not judged. Each token takes several times as long.
