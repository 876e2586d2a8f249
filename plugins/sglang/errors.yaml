# SGLang's words for why it does not start. The first row that matches decides.

# The arguments.
- match: 'ProgramError: .*--model-path is required'
  cause: invalid_argument
  culprit: --model-path
  summary: sglang serve takes the model only from its command line, and not from the --config file.
  remedy: Give --model-path, or start it with python -m sglang.launch_server.
- match: 'error: argument (--(?:tool-call|reasoning)-parser): invalid choice'
  cause: invalid_argument
  culprit: $1
  try: $1 auto
- match: 'error: (?:unrecognized arguments: |ambiguous option: |argument )(-[^\s/:=]+)'
  cause: invalid_argument
  culprit: $1
- match: 'User-specified context_length \((\d+)\) is greater than the derived context_length \((\d+)\)'
  cause: invalid_argument
  culprit: --context-length $1
  remedy: Give a --context-length within the model's own, or leave it out.
- match: 'Target model''s context_length \(\d+\) is greater than the derived context_length \((\d+)\)'
  cause: invalid_argument
  culprit: --context-length
  remedy: Give a --context-length within the draft model's own.
  try: --context-length $1
- match: 'does not match the quantization method specified in the `quantization` argument \((\S+)\)'
  cause: invalid_argument
  culprit: --quantization $1
- match: 'Cannot find the config file for (\S+)'
  cause: invalid_argument
  culprit: --quantization $1
  summary: --quantization $1 is for a checkpoint that was quantised so, and this one was not.
  remedy: Leave out --quantization, or serve such a checkpoint.
- match: 'Please install bitsandbytes'
  cause: missing_module
  culprit: bitsandbytes
  try: '!--quantization'
- match: 'Unknown speculative algorithm name'
  cause: invalid_argument
  culprit: --speculative-algorithm
- match: 'parallel topology is inconsistent.*\s+tp_size == moe_ep_size .*\s+(\d+) != (\d+) \* 1 '
  cause: invalid_argument
  culprit: --ep-size $2
  summary: --ep-size $2 does not divide --tp-size $1.
  try: --ep-size $1
- match: 'parallel topology is inconsistent'
  cause: invalid_argument
- match: 'requires effective attention TP size (\d+)'
  cause: invalid_argument
  culprit: --tp-size
  try: --tp-size $1
- match: '(?:size_per_partition|output_size of [\w'' ]+) = \d+ is not divisible by|not aligned with the quantized weight shape'
  stage: launch
  cause: invalid_argument
  culprit: --tp-size
  remedy: This quantised model cannot be split that many ways. Lower --tp-size, or give --ep-size to a mixture of experts.
- match: 'FlashAttention v3 Backend requires|backend can only be used with (?:non-)?MLA models'
  stage: launch
  cause: invalid_argument
  culprit: --attention-backend
- match: 'Pipeline Parallel is not compatible with this model'
  cause: invalid_argument
  culprit: --pp-size
- match: 'Chat template (\S+) is not a built-in template name or a valid chat template file path'
  cause: invalid_argument
  culprit: --chat-template $1
- match: 'Invalid partition string: |(?:len|sum)\(partitions\)=\d+ does not match'
  cause: environment
  culprit: SGLANG_PP_LAYER_PARTITION
  remedy: Give SGLANG_PP_LAYER_PARTITION the count of layers of each stage, or unset it.
- match: '^ValueError: (?:Invalid |Unknown |--grpc-port / )?(SGLANG_\w+)'
  cause: environment
  culprit: $1
  remedy: Correct $1, or unset it.
- match: "^AttributeError: module 'logging' has no attribute '(\\w+)'"
  cause: invalid_argument
  culprit: --log-level
  summary: SGLang has no log level $1.
- match: 'you need to specify both --max-lora-rank and --lora-target-modules'
  cause: invalid_argument
  culprit: --enable-lora
  remedy: Give --lora-paths, or both --max-lora-rank and --lora-target-modules.
  try: [--lora-target-modules all, --max-lora-rank 64, --max-lora-rank 64 --lora-target-modules all]
- match: 'max_loaded_loras=\d+, (?:max_loras_per_batch|lora_paths)=(\d+)'
  cause: invalid_argument
  culprit: --max-loaded-loras
  try: --max-loaded-loras $1
- match: 'If ''all'' is specified in --lora-target-modules'
  cause: invalid_argument
  culprit: --lora-target-modules
  try: --lora-target-modules all
- match: 'UsageError: (--[\w-]+)(?: \w+)? (?:currently )?requires (--(?:enable|disable|is)-[\w-]+)'
  cause: invalid_argument
  culprit: $1
  try: $2
- match: 'UsageError: (--[\w-]+)(?: \w+)?(?: on \S+)? requires (--[\w-]+)[ =](-1|[a-z]+[\d_]\w*)'
  cause: invalid_argument
  culprit: $1
  try: $2 $3
- match: 'arguments enable-hierarchical-cache and disable-radix-cache are mutually exclusive'
  cause: invalid_argument
  culprit: --disable-radix-cache
- match: '^(?:Value|Runtime|Assertion)Error: (--kv-cache-dtype)[ =](?:nvfp4|mxfp8) requires'
  cause: invalid_argument
  culprit: $1
  try: --kv-cache-dtype fp8_e4m3
- match: '^(?:Value|Type|Assertion)Error: (?:.*?(--[a-z][\w-]+))?'
  within: '/sglang/srt/(?:server_args|arg_groups/\S+)\.py in \w+\n\z'
  cause: invalid_argument
  culprit: $1
- match: 'UsageError: (?!.*error: ).*(?:M[HL]A backend|attention.backend|FlashInfer backend)'
  cause: invalid_argument
  try: ['!--prefill-attention-backend', '!--decode-attention-backend', '!--attention-backend']
- match: 'UsageError: (?!.*error: ).*?(--[a-z][\w-]+)'
  cause: invalid_argument
  culprit: $1
- match: 'UsageError: '
  stage: config
  cause: invalid_argument

# The server.
- match: 'ArgumentError: (SGLANG_\w+) (fails with .*)'
  cause: environment
  culprit: $1
  summary: $1 $2
  remedy: Correct $1, or unset it.
- match: 'Setting (SGLANG_LOGGING_CONFIG_PATH) from env with (.*) but it does not exist'
  stage: launch
  cause: environment
  culprit: $1
  summary: $1 names $2, which does not exist.
  remedy: Correct $1, or unset it.
- match: 'ArgumentError: --ssl-certfile fails with (.*)'
  cause: invalid_argument
  culprit: --ssl-certfile
  summary: &bad_certificate 'The certificate, its key or their authorities do not load: $1'
  remedy: &pem Give --ssl-certfile a certificate in PEM, --ssl-keyfile its own key, and --ssl-keyfile-password if that is encrypted.
- match: '^((?:ssl\.)?SSLError: .*)'
  within: '/uvicorn/config\.py in create_ssl_context'
  cause: invalid_argument
  culprit: --ssl-certfile
  summary: *bad_certificate
  remedy: *pem
- match: 'ArgumentError: (--log-level(?:-http)?) fails with .*''(\w+)'''
  cause: invalid_argument
  culprit: $1
  summary: SGLang or its uvicorn has no log level $2.
  remedy: &levels Give --log-level and --log-level-http a level that both Python's logging and uvicorn have.
- match: "^KeyError: '(\\w+)'"
  within: '/uvicorn/config\.py in configure_logging'
  cause: invalid_argument
  culprit: --log-level
  summary: SGLang or its uvicorn has no log level $1.
  remedy: *levels
- match: 'ArgumentError: --chat-template fails with (.*)'
  cause: invalid_template
  culprit: --chat-template
  summary: &bad_template 'SGLang cannot read the file in --chat-template: $1'
  remedy: &template_kinds Give a Jinja template in a file whose name ends in .jinja, or one of SGLang's conversation templates in a .json.
- match: '^([\w.]+Error\b.*)'
  within: '/parser/template_manager\.py in _load_(?:json_chat|jinja)_template'
  cause: invalid_template
  culprit: --chat-template
  summary: *bad_template
  remedy: *template_kinds
- match: '(?:Argument|Parser)Error: ((--[\w-]+) .*)'
  cause: invalid_argument
  culprit: $2
  summary: 'SGLang does not start: $1'
- match: '(?:WarmUpError|AssertionError): .*tokenizer\.chat_template is not set'
  cause: invalid_template
  culprit: --chat-template
  summary: The model takes images, so SGLang warms up with a chat. It has no chat template, and SGLang exits.
  remedy: Give --chat-template, or --skip-server-warmup to serve only completions.
- match: 'UnboundedTemplateError: (.*)'
  cause: invalid_template
  summary: 'The chat template does not finish: $1.'
  remedy: Correct that template, or give the base model's with --chat-template.
- match: 'WarmUpError: It has ((.*) \(id \d+\), and the model embeds .*)'
  cause: tokenizer_mismatch
  culprit: $2
  summary: SGLang exits at its warm-up request, which has $1
  remedy: Use the tokenizer that this model was trained with. If tokens were added, call resize_token_embeddings(), train, and save the model again.
- match: 'WarmUpError: certificate verify failed: (.*)'
  cause: invalid_argument
  culprit: --ssl-ca-certs
  summary: 'SGLang verifies its own certificate against --ssl-ca-certs as it warms up, and exits: $1'
  remedy: Use a certificate that those authorities signed for the address in --host (127.0.0.1 for 0.0.0.0), or give --skip-server-warmup.
- match: 'WarmUpError: (.*context length.*?tokens\)?\.)'
  cause: invalid_argument
  culprit: --context-length
  summary: 'SGLang exits when its warm-up request fails: $1'
  remedy: Give a larger --context-length.
- match: 'WarmUpError: (.*)'
  cause: invalid_argument
  summary: 'SGLang exits when its warm-up request fails: $1'
- match: 'opentelemetry package is not installed'
  cause: missing_module
  culprit: opentelemetry
  summary: --enable-trace needs OpenTelemetry, which is not installed.
  remedy: Install sglang[tracing], or leave out --enable-trace.
  try: '!--enable-trace'
- match: 'API key is not supported in multi-tokenizer mode'
  cause: invalid_argument
  culprit: --tokenizer-worker-num
  remedy: Leave out --tokenizer-worker-num or --api-key.
- match: 'Completion template (\S+) is not a built-in template name'
  stage: launch
  cause: invalid_argument
  culprit: --completion-template $1

# Memory and devices.
- match: 'Not enough memory\. Please try to increase --mem-fraction-static|Loaded weights leave no GPU memory for the KV cache'
  cause: too_large
  remedy: Give a larger --mem-fraction-static or --tp-size, or use a GPU with more memory.
  fix: sequence
- match: 'Not enough GPU memory for hybrid \(mamba/linear-attention\) state cache|Hybrid \(mamba/linear-attention\) state cache is too small to serve any requests'
  cause: too_large
  summary: The pool for the model's Mamba state has no room for one request.
  remedy: Give a larger --mem-fraction-static or --tp-size, or a larger --max-mamba-cache-size if the launch has one.
  fix: state_blocks
- match: 'SWA pool \(\d+ tokens\) cannot hold even one request'
  cause: too_large
  remedy: Give a larger --swa-full-tokens-ratio or --mem-fraction-static.
- match: 'SWA pool cap \([^)]*\) leaves no room for the full KV pool'
  cause: too_large
  remedy: Give a smaller --max-running-requests, or a larger --mem-fraction-static or --tp-size.
- match: '^AssertionError: (?:Memory pool size is too small|max_running_request is zero)'
  cause: too_large
  summary: The KV cache holds too few tokens for any request.
  remedy: Give a larger --mem-fraction-static, or a larger --max-total-tokens or --context-length if the launch has one.
  try: ['!--max-total-tokens', '!--context-length']
- match: 'With (--[\w-]+), it needs (\d+) GPUs on this host, which has (\d+)\.'
  cause: invalid_argument
  culprit: $1
  summary: The launch needs $2 GPUs on this host, which has $3.
  remedy: Give a smaller --tp-size, --pp-size or --dp-size, or make more GPUs visible.
- match: 'The memory capacity is unbalanced'
  stage: launch
  cause: out_of_memory
  summary: Other processes hold memory on some of the launch's GPUs.
  remedy: Free those GPUs, or choose others with CUDA_VISIBLE_DEVICES.
  fix: share
- match: 'No accelerator \([^)]*\)(?: or platform plugin)? is available'
  stage: launch
  cause: no_device
  summary: SGLang finds no GPU or other accelerator that it can use.
  remedy: Start it with GPU access, or use a build for this host.
- match: '\[sgl_kernel\] CRITICAL[\s\S]*?(\S+\.so[\d.]*): cannot open shared object file'
  stage: launch
  cause: missing_library
  culprit: $1
  summary: SGLang's kernels need $1, which is not found.
- match: '(\S+) is installed with version (\S+), which is less than the minimum required version ([\w.]*\w)'
  cause: version_conflict
  culprit: $1
  summary: SGLang needs $1 $3 or later, and finds $2.
  remedy: Update $1.
- match: '(\S+) with minimum required version \S+ is not installed'
  stage: launch
  cause: missing_module
  culprit: $1
  remedy: Install $1.
- match: 'SGLang only supports sm75 and above|with CUDA capability sm_\d+ is not compatible with the current PyTorch'
  cause: unsupported_feature
  remedy: Use a later GPU.

# The architecture. SGLang says the same of one that it lacks and of one whose module it has dropped.
# A module is mostly named after its class, as qwen3_moe is after Qwen3MoeForCausalLM.
- match: 'Ignore import error when loading [\w.]+\.([a-z\d]+)_?([a-z\d]*)_?([a-z\d]*)[:.] No module named ''(\w+)''[\s\S]*?(?:module\. ''|ValueError: )((?i:\1\2\3)(?:For|LMHead|Model)\w*)(?:'' is not a registered| has no SGlang)'
  with_other_lines: true
  within: &registry '/sglang/srt/(?:model_loader/utils|models/registry)\.py in '
  cause: missing_module
  culprit: $4
  summary: SGLang has $5, but dropped it, because its module needs $4, which is not installed.
  remedy: Install $4.
- match: 'Ignore import error when loading ([\w.]+\.([a-z\d]+)_?([a-z\d]*)_?([a-z\d]*))[:.] ?(.{0,300})[\s\S]*?(?:module\. ''|ValueError: )((?i:\2\3\4)(?:For|LMHead|Model)\w*)(?:'' is not a registered| has no SGlang)'
  with_other_lines: true
  within: *registry
  cause: python_error
  culprit: $1
  summary: 'SGLang has $6, but dropped it, because $1 failed to import: $5'
  remedy: Run 'archreg query $6' where SGLang is installed, which finds out why.
- match: 'Ignore import error when loading [\s\S]*?(?:Cannot find model module\. ''(\w+)''|(?<!\w)(\w+) has no SGlang implementation|Model architectures \[''(\w+)''.*\] are not supported for now)'
  with_other_lines: true
  within: *registry
  cause: unknown
  culprit: $1$2$3
  summary: SGLang's registry has no $1$2$3. It has also dropped modules that failed to import, and the output does not show whether one of those holds it.
  remedy: Run 'archreg query $1$2$3' where SGLang is installed, which tells the two apart.
- match: "Cannot find model module\\. '(\\w+)'.*auto_map failed"
  cause: remote_code
  culprit: $1
- match: "Cannot find model module\\. '(\\w+)'|\\b(\\w+) has no SGlang implementation"
  cause: unknown_architecture
  culprit: $1$2
  summary: SGLang has no architecture $1$2, and its Transformers backend does not take it.
- match: 'The config has no "architectures"'
  cause: invalid_config
  culprit: architectures
  remedy: Add the model's class to the config as "architectures".
- match: 'has model type `([^`]+)` but Transformers does not recognize'
  cause: unsupported_feature
  culprit: $1
  summary: Neither SGLang nor its transformers knows the model type $1.
- match: '(torch\.\w+) is not supported for quantization method \S+ Supported dtypes: \[torch\.(\w+)'
  cause: unsupported_feature
  culprit: $1
  try: --dtype $2
- match: 'Unknown quantization method: (\S+?)\. |The quantization method (\S+) is not supported for the current GPU|(?<!\S)(\S+) is not supported for quantization method'
  cause: unsupported_feature
  culprit: $1$2$3
- match: 'does not support custom attention backends'
  cause: unsupported_feature
  culprit: Transformers backend

# Adapters.
- match: 'LoRA serving currently doesn''t support (adapters that add tokens to the vocabulary|DoRA adapters)'
  cause: unsupported_feature
  culprit: $1
  summary: SGLang does not serve $1.
  remedy: &merge Merge the adapter into its base model, and serve that.
- match: 'Failed to load LoRA adapter .*: ''\S+\.(\w+_proj)\.lora_\S+''$'
  cause: unsupported_feature
  culprit: $1
  summary: SGLang joins the projections of attention, and cannot do so for an adapter that lacks $1.
  remedy: *merge
- match: 'get_hidden_dim not implemented for (\S+)|SGLang does not recognize target_modules=''(.*?)''\. '
  cause: unsupported_feature
  culprit: $1$2
  summary: SGLang cannot apply an adapter to the target $1$2 of this model.
  remedy: Check that the adapter was made for this model. If so, merge it into the model, and serve that.
- match: 'contains target modules (\[.*?\]) that are not included in the specified --lora-target-modules'
  cause: invalid_argument
  culprit: --lora-target-modules
  remedy: Add the adapter's targets to --lora-target-modules, or leave that argument out.
- match: 'Failed to load LoRA adapter .*(?:because it is already loaded|as a pinned adapter|requires pinned adapters)'
  cause: invalid_argument
  culprit: --lora-paths
- match: 'Failed to load LoRA adapter .*: (?:Repo id must |\[Errno 2\])'
  cause: missing_file
  culprit: adapter_config.json
  summary: The path in --lora-paths is no folder with an adapter_config.json.
- match: 'Failed to load LoRA adapter .*: (?:''(\w+)''|.*: line \d+ column \d+ \(char \d+\))$'
  cause: invalid_config
  culprit: adapter_config.json
  summary: 'The adapter_config.json is not JSON, or lacks a key: $&'
- match: 'Failed to load LoRA adapter .*: (?:index \d+ is out of range|Sizes of tensors must match).*'
  cause: weights_mismatch
  summary: 'The adapter does not fit the layers of the model: $&'
  remedy: Serve the adapter with the model that it was made for.
- match: '^AssertionError: LoRA buffer shape torch\.Size\((\[.*?\])\) does not match weight shape torch\.Size\((\[.*?\])\)'
  cause: weights_mismatch
  summary: An adapter has a tensor of $2, where SGLang has room for $1.
  remedy: Serve the adapter with the model that it was made for, and with a --max-lora-rank of at least its rank.

# The weights.
- match: 'Cannot find any model weights with'
  cause: incomplete_model
  summary: SGLang finds no weight files of a kind that it reads at the top of the folder.
- match: 'references \d+ shard file\(s\) missing'
  cause: incomplete_model
- match: "No module or parameter named '([^']+)'"
  cause: weights_mismatch
  culprit: $1
- match: '^(?:AssertionError|KeyError|RuntimeError: .*(?:shape|size|dimension)).*'
  within: '/sglang/srt/\S+ in \w*(?:weight_loader|load_weights)\w*\n\z'
  cause: weights_mismatch
  summary: 'A tensor of the checkpoint does not fit the model that its config describes: $&'

- match: '\w*port\w* at (\d+) is not available'
  stage: launch
  cause: address_in_use
  culprit: port $1
  summary: SGLang needs port $1, which is in use.
  remedy: Stop the process that holds it, or choose another --port or --dist-init-addr, from which SGLang counts its other ports.
- match: 'RuntimeError: (?:(?:Prefill|Decode) out of memory\.|Out of memory even after retracting|Out of memory\. Try to lower your batch size).*'
  stage: launch
  cause: out_of_memory
  summary: 'The KV cache has run out of tokens: $&'
  remedy: Lower --max-running-requests or --chunked-prefill-size, or raise --mem-fraction-static, which sizes that cache.
  fix: requests
- match: 'Watchdog timeout \(.*'
  stage: launch
  cause: timeout
  summary: "A scheduler made no progress, and SGLang's watchdog ended it: $&"
  remedy: If it was compiling kernels, raise --watchdog-timeout. If not, the stacks that it dumped show where it hung.

- match: 'Rank (\d+) scheduler is dead'
  stage: launch
  cause: unknown
  summary: The scheduler of rank $1 died, and this output does not have its reason.
  remedy: Look in dmesg for a lack of memory. 'archreg run' sees the signal and takes the stack.
- match: 'Initialization failed\. warmup error|Received sigquit from a child process|SIGQUIT received|scheduler is dead|Scheduler hit an exception: $|kill_process_tree called'
  cause: consequence
