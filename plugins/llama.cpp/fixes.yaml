# What the search for a fix needs to know of llama-server. docs/adapters.md describes the keys.

command: [llama-server, --model]
context: [--ctx-size, -c]
shared_context: true
concurrency: [--parallel, -np]
usual_concurrency: 0  # Its default differs between builds.
device_list: [--tensor-split, -ts]
# The adapter reads --help only after a refusal that is not about memory.
aliases:
  - [--gpu-layers, --n-gpu-layers, -ngl]
  - [--ubatch-size, -ub]
  - [--flash-attn, -fa]
  - [--n-cpu-moe, -ncmoe]
  - [--no-repack, -nr]

# Without it, older builds use no GPU, and newer ones leave on the CPU what does not fit.
fit_adds: [--n-gpu-layers 999]
fit_may_change: [--flash-attn, --ubatch-size]

renamed:
  # Between builds, in both directions.
  --draft: &draft_max [--spec-draft-n-max $VALUE]
  --draft-n: *draft_max
  --draft-max: *draft_max
  --draft-min: &draft_min [--spec-draft-n-min $VALUE]
  --draft-n-min: *draft_min
  --spec-draft-n-max: [--draft-max $VALUE]
  --spec-draft-n-min: [--draft-min $VALUE]
  --spec-draft-p-min: [--draft-p-min $VALUE]
  --spec-draft-model: [--model-draft $VALUE]
  --spec-draft-ngl: [--gpu-layers-draft $VALUE]
  --spec-draft-device: [--device-draft $VALUE]
  --spec-ngram-size-n: [--spec-ngram-simple-size-n $VALUE]
  --spec-ngram-size-m: [--spec-ngram-simple-size-m $VALUE]
  --spec-ngram-min-hits: [--spec-ngram-simple-min-hits $VALUE]
  --ctx-checkpoints: [--swa-checkpoints $VALUE]
  --no-ui: [--no-webui]
  --temperature: [--temp $VALUE]
  --typical-p: [--typical $VALUE]
  -mm: [--mmproj $VALUE]
  --ctx-size-draft: []
  -cd: []
  --spec-replace: []
  --verbose-prompt: []
  --fit: []
  -fit: []
  --fit-target: []
  -fitt: []
  --fit-ctx: []
  -fitc: []
  --cache-ram: []
  -cram: []
  --reasoning: []
  # Switches for what older builds do by default. Their near names mean the opposite.
  --no-jinja: []
  --mmap: []
  --warmup: []
  --webui: []
  --ui: []
  --context-shift: []
  --kv-offload: []
  --no-kv-unified: []
  --repack: []
  --op-offload: []
  --perf: []
  --mmproj-offload: []
  --prefill-assistant: []
  --no-flash-attn: [--flash-attn off]

  # Of older builds, and of llama-cli.
  --memory-f32: [--cache-type-k f32 --cache-type-v f32]
  --n-parallel: &parallel [--parallel $VALUE]
  --slots-endpoint-disable: [--no-slots]
  --reasoning-effort: ['--chat-template-kwargs {"reasoning_effort":"$VALUE"}']
  --log-format: []
  --log-enable: []
  --system-prompt-file: []
  -spf: []
  --system-prompt: []
  --prompt: []
  -p: []
  --grp-attn-n: []
  -gan: []
  --grp-attn-w: []
  -gaw: []
  --tfs: []
  --penalize-nl: []
  --no-penalize-nl: []
  --low-vram: []
  --no-mul-mat-q: []
  -nommq: []
  -gqa: []
  --gqa: []
  --lora-base: []
  --dump-kv-cache: []
  --color: []
  --interactive: []
  -i: []
  --interactive-first: []
  --instruct: []
  -ins: []
  --conversation: []
  -cnv: []
  -no-cnv: []
  --chatml: [--chat-template chatml]

  # Of llama-cpp-python, KoboldCpp, Ollama, vLLM and SGLang.
  --n-ctx: &context [--ctx-size $VALUE]
  --ctx: *context
  --num-ctx: *context
  --ctx-length: *context
  --context: *context
  --context-size: *context
  --contextsize: *context
  --context-length: *context
  --max-model-len: *context
  --max-seq-len: *context
  --ngl: &layers [--n-gpu-layers $VALUE]
  --num-gpu: *layers
  --gpulayers: *layers
  --n-threads: [--threads $VALUE]
  --n-threads-batch: [--threads-batch $VALUE]
  --n-batch: [--batch-size $VALUE]
  --n-ubatch: [--ubatch-size $VALUE]
  --max-num-batched-tokens: [--batch-size $VALUE]
  --chunked-prefill-size: [--batch-size $VALUE]
  --max-num-seqs: *parallel
  --max-running-requests: *parallel
  --num-parallel: *parallel
  --max-tokens: [--n-predict $VALUE]
  --repetition-penalty: [--repeat-penalty $VALUE]
  --served-model-name: [--alias $VALUE]
  --model-alias: [--alias $VALUE]
  --chat-format: [--chat-template $VALUE]
  --clip-model-path: [--mmproj $VALUE]
  --lora-path: [--lora $VALUE]
  --use-mlock: [--mlock $VALUE]
  --flash-attention: &flash [--flash-attn $VALUE]
  --flashattention: *flash
  --kv-cache-dtype: &cache_type [--cache-type-k $VALUE --cache-type-v $VALUE]
  --cache-type: *cache_type
  --kv-cache-type: *cache_type
  --type-k: [--cache-type-k $VALUE]
  --type-v: [--cache-type-v $VALUE]
  --enable-auto-tool-choice: [--jinja]
  --enable-metrics: [--metrics]
  --ssl-keyfile: [--ssl-key-file $VALUE]
  --ssl-certfile: [--ssl-cert-file $VALUE]
  # It uses all GPUs by itself, and has no counterpart of the rest.
  --tensor-parallel-size: []
  --tp-size: []
  --tp: []
  -tp: []
  --pipeline-parallel-size: []
  --gpu-memory-utilization: []
  --mem-fraction-static: []
  --dtype: []
  --quantization: []
  --trust-remote-code: []
  --enforce-eager: []
  --enable-prefix-caching: []
  --tool-call-parser: []
  --reasoning-parser: []

synonyms:
  fp32: [f32]
  float32: [f32]
  fp16: [f16]
  float16: [f16]
  half: [f16]
  bfloat16: [bf16]
  q8: &eight_bits [q8_0]
  q8_k: *eight_bits
  int8: *eight_bits
  fp8: *eight_bits
  fp8_e4m3: *eight_bits
  fp8_e5m2: *eight_bits
  q6_k: *eight_bits
  q5: &five_bits [q5_0]
  q5_k: *five_bits
  q5_k_m: *five_bits
  q4: &four_bits [q4_0]
  q4_k: *four_bits
  q4_k_m: *four_bits
  int4: *four_bits
  all: ['999']
  max: ['999']
  'yes': ['on']
  'no': ['off']
  avg: [mean]
  average: [mean]

never: [--help, --version, --license, --cache-list, --completion-bash, --list-devices, --tools, --props,
        --hf-repo*, --hf-file*, --spec-draft-hf, --model-url, --mmproj-url, --docker-repo, --*-default, --fim-*]
kept: [--api-key*, --ssl-*, --no-slots, --no-webui, --no-ui, --offline, --lora, --lora-scaled, --mmproj,
       --control-vector*, --embedding, --rerank, --reranking,
       LLAMA_ARG_MODEL, LLAMA_ARG_MMPROJ, LLAMA_ARG_SSL_*, LLAMA_ARG_EMBEDDINGS, LLAMA_ARG_RERANKING]

costs:
  '--gpu-layers *': Only $VALUE layers are on the GPU, and the CPU runs the others, which is much slower.
  '--n-cpu-moe *': The CPU runs the experts of the first $VALUE layers, which is slower.
  '--ubatch-size *': It takes at most $VALUE tokens in one step, so long prompts are read more slowly.
  '--parallel *': It serves at most $VALUE requests at once.
  '--fit on': llama-server chooses the context, and may leave layers on the CPU, which is much slower.
  '--flash-attn': ''
  '--flash-attn on': ''
  '--lora-scaled *': ''
  '--control-vector-scaled *': ''
  '!--cache-type-k': The cache's keys are not quantised, and take more memory.
  '!--cache-type-v': The cache's values are not quantised, and take more memory.
  '!--flash-attn': ''
  '!--swa-full': A prompt's cache can be reused only within the sliding window.
  '!--no-mmap': The weights are read from their file as they are needed, which is slow if they do not all stay in memory.
  '--no-repack': The weights keep the layout of their file, which the CPU multiplies more slowly.
  '--no-jinja': &no_jinja The server uses its built-in template and not Jinja, so it takes no requests with tools.
  '!--jinja': *no_jinja
