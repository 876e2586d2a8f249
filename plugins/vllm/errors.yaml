# vLLM's words for why it does not start. The first row that matches decides.

# Pydantic passes on a failed import as a bad value.
- match: "Value error, .*No module named '(\\w+)'"
  stage: launch
  cause: missing_module
  culprit: $1

# The adapter words these, since vLLM's own errors do not name the culprit.
- match: 'VariableError: (\w+)=(\S+) is the address of the Service (\S+)'
  cause: environment
  culprit: $1
  summary: vLLM refuses $1=$2, which Kubernetes sets because a Service is named $3.
  remedy: 'Rename that Service, or give the pod "enableServiceLinks: false", or unset $1.'
- match: 'VariableError: (\w+)=(.*?) is refused: (.{0,300})'
  cause: environment
  culprit: $1
  summary: 'vLLM refuses $1=$2: $3'
  remedy: Correct or unset $1.
- match: 'ClassError: (--\S+ \S+) names the absent module (\S+)'
  cause: invalid_argument
  culprit: $1
  summary: $1 names the module $2, which is not on the engine's path.
  remedy: Correct the name, or put its folder on PYTHONPATH. Only python -m looks in the working folder.
- match: 'ClassError: (--\S+ \S+) cannot be used: (.{0,400})'
  cause: invalid_argument
  culprit: $1
  summary: 'vLLM cannot use $1: $2'
  remedy: Correct that name, or the code behind it.
- match: 'The parser plugin (.+) is absent or cannot be read'
  cause: missing_file
  culprit: $1
  summary: The parser plugin $1 is absent or cannot be read.

# The arguments.
- match: '(--api-server-count)=\d+ cannot be used with --headless|api_server_count can''t be set in headless'
  cause: invalid_argument
  culprit: --api-server-count
  remedy: Leave out --api-server-count or --headless.
- match: '^ValueError: (VLLM_\w+) cannot be used with api_server_count'
  cause: environment
  culprit: $1
  remedy: Unset $1, or leave out --api-server-count.
- match: 'FrontendUnsupported: '
  cause: invalid_argument
  culprit: VLLM_USE_RUST_FRONTEND
  remedy: Act on that message.
- match: 'UsageError: vllm[ \w]*: error: ((?:unrecognized arguments: (\S+)|ambiguous option: ([^\s=]+)|argument (-[^\s/:]+)).{0,400})'
  cause: invalid_argument
  culprit: $2$3$4
  summary: 'vLLM''s parser refuses it: $1'
- match: 'error: unrecognized arguments: (\S+)'
  cause: invalid_argument
  culprit: $1
- match: 'error: ambiguous option: ([^\s=]+)'
  cause: invalid_argument
  culprit: $1
- match: 'error: argument (-[^\s/:]+)'
  cause: invalid_argument
  culprit: $1
- match: "^TypeError: (?:(?:Async)?EngineArgs|LLM|SamplingParams)\\S*\\(\\) got an unexpected keyword argument '(\\w+)'|Unexpected keyword argument '(\\w+)'"
  stage: launch
  cause: invalid_argument
  culprit: $1$2
  remedy: Leave $1$2 out, or use the version of vLLM that the script was written for.
- match: '^\S*Error: (?:The decoder prompt .* is longer than|This model''s maximum context length is|Prompt length of \d+ is longer)'
  stage: launch
  cause: invalid_argument
  culprit: --max-model-len
  remedy: Shorten the prompt, or raise --max-model-len.
- match: 'invalid tool call parser: (\S+)'
  cause: invalid_argument
  culprit: --tool-call-parser $1
- match: "invalid reasoning parser: (\\S+)|Reasoning parser '([^']+)' not found"
  cause: invalid_argument
  culprit: --reasoning-parser $1$2
- match: '(--(?:tool-call|reasoning)-parser \S+) .*cannot be used with the tokenizer'
  cause: invalid_argument
  culprit: $1
  remedy: Name the parser that was made for this model's family.
- match: 'Invalid middleware (\S+)\. '
  cause: invalid_argument
  culprit: --middleware $1
- match: '^FileNotFoundError: .*: ''(.*)'''
  stage: serving
  cause: missing_file
  culprit: $1
  summary: The server needs $1, which is absent.
- match: '^(?:ssl\.)?SSLError: (.*)'
  stage: serving
  cause: invalid_argument
  culprit: --ssl-certfile
  summary: &bad_certificate 'The certificate, its key or their authorities do not load: $1'
  remedy: &pem Give --ssl-certfile a certificate in PEM, and --ssl-keyfile its own key, with no passphrase.
- match: '^(?:ssl\.)?SSLError: (.*)'
  within: '/uvicorn/config\.py in create_ssl_context'
  cause: invalid_argument
  culprit: --ssl-certfile
  summary: *bad_certificate
  remedy: *pem
- match: 'reasoning parser could not locate think start/end tokens'
  cause: invalid_argument
  culprit: --reasoning-parser
  remedy: Name the reasoning parser that was made for this model.
- match: '^\w+Error: (.*(?:[Tt]ool ?[Pp]arser|[Tt]ool.call.parser).* could not (?:locate|find).*)'
  stage: launch
  cause: invalid_argument
  culprit: --tool-call-parser
  summary: "The tokenizer lacks a token that this tool call parser needs: $1"
  remedy: Give --tool-call-parser the parser that was made for this model's family.
- match: 'The supplied chat template (?:string|path) \((.*?)\) (?:appears path-like|looks like a file path)'
  stage: launch
  cause: missing_file
  culprit: $1
  summary: The chat template $1 is absent or cannot be read.
- match: 'The supplied chat template (?:string|path)'
  cause: invalid_argument
  culprit: --chat-template
- match: 'Error: (--[\w-]+) requires (--enable-[\w-]+)'
  cause: invalid_argument
  culprit: $1
  try: $2
- match: 'Error: (--[\w-]+) (?:requires|must be)'
  cause: invalid_argument
  culprit: $1
- match: 'must be divisible by tensor parallel size \((\d+)\)'
  cause: invalid_argument
  culprit: --tensor-parallel-size $1
- match: '(?:size_per_partition|output_size of [\w'' ]+) = \d+ is not divisible by|not aligned with the quantized weight shape'
  stage: launch
  cause: invalid_argument
  culprit: --tensor-parallel-size
  remedy: This quantised model cannot be split that many ways. Lower --tensor-parallel-size, or give --enable-expert-parallel to a mixture of experts.
- match: 'Pipeline parallelism is not supported for this model'
  cause: invalid_argument
  culprit: --pipeline-parallel-size
- match: 'User-specified max_model_len \((\d+)\) is greater than'
  cause: invalid_argument
  culprit: --max-model-len $1
- match: 'does not match the quantization method specified in the `quantization` argument \((\S+)\)'
  cause: invalid_argument
  culprit: --quantization $1
- match: 'Load format `([^`]+)` is not supported'
  cause: invalid_argument
  culprit: --load-format $1
- match: 'no value of --max-lora-rank reaches the rank (\d+)'
  cause: unsupported_feature
  culprit: rank $1
  summary: vLLM takes no --max-lora-rank as high as $1.
  remedy: &merge Merge the adapter into its base model, and serve that.
# One message can hold these and a rank that is too high, which is then not all that must change.
- match: 'vLLM (?:does not yet support (DoRA)|only supports (modules_to_save)|does not support (LoRA bias|init_lora_weights|Activated LoRA|layer_replication|block-diagonal LoRA|QALoRA))|(Adapter bias) (?:is not supported|cannot be used without)'
  cause: unsupported_feature
  culprit: $1$2$3$4
  remedy: *merge
- match: 'LoRA added vocab size (\d+) is greater than lora_extra_vocab_size'
  cause: unsupported_feature
  culprit: $1 added tokens
  remedy: *merge
- match: 'Missing required configuration fields|adapter_config\.json is not JSON|LoRA rank .* must be a positive integer'
  cause: invalid_config
  culprit: adapter_config.json
  remedy: Use the adapter_config.json that PEFT saved with a LoRA adapter.
- match: 'LoRA rank (\d+) is greater than max_lora_rank (\d+)'
  cause: invalid_argument
  culprit: --max-lora-rank $2
  remedy: Raise --max-lora-rank to a size that holds the adapter.
- match: 'max_lora_rank \((\d+)\) must be one of'
  cause: invalid_argument
  culprit: --max-lora-rank $1
- match: 'LoRA is not enabled'
  cause: invalid_argument
  culprit: --lora-modules
  remedy: Add --enable-lora.
- match: 'No adapter found for (\S+)'
  stage: launch
  cause: missing_file
  culprit: $1
  remedy: Name a folder that holds an adapter_config.json.
- match: 'No adapter found for (\S+)'
  cause: invalid_argument
  culprit: $1
  remedy: Name a folder that holds an adapter_config.json.
- match: 'Target and draft model should have the same vocabulary size'
  cause: invalid_argument
  culprit: --speculative-config
  remedy: Use a draft model that has the target's vocabulary.
- match: 'size \(\d+\) (?:is|cannot be) larger than the number of available GPUs|number of required GPUs exceeds the total number|must be less than or equal to the number of visible devices'
  stage: launch
  cause: distributed_start
  culprit: --tensor-parallel-size
  remedy: There are too few GPUs. Lower --tensor-parallel-size, or make more visible.
- match: 'size \(\d+\) (?:is|cannot be) larger than the number of available GPUs|number of required GPUs exceeds the total number'
  cause: invalid_argument
  culprit: --tensor-parallel-size
  remedy: Start no more ranks than there are GPUs.
# Some versions leave this check to their workers, so the adapter words it.
- match: 'With this (--[\w-]+), \d+ ranks need a GPU each'
  cause: invalid_argument
  culprit: $1
  remedy: Start no more ranks than there are GPUs. For a Ray cluster, give --distributed-executor-backend ray.
- match: 'max_num_batched_tokens \((\d+)\) (?:is smaller than max_model_len|must be greater than or equal to max_num_seqs) \((\d+)\)'
  cause: invalid_argument
  culprit: --max-num-batched-tokens $1
  try: --max-num-batched-tokens $2
- match: '(?:max_tokens_per_mm_item|block_size) \((\d+)\) (?:is larger than|must be <=) max_num_batched_tokens \((\d+)\)'
  cause: invalid_argument
  culprit: --max-num-batched-tokens $2
  try: --max-num-batched-tokens $1
- match: 'max_num_batched_tokens \((\d+)\) (?:is smaller than|must be greater than)'
  cause: invalid_argument
  culprit: --max-num-batched-tokens $1
- match: 'does not support float16\. Reason'
  cause: invalid_argument
  culprit: --dtype float16
  try: [--dtype bfloat16, --dtype float32]
- match: '\b(\w+) is not supported for quantization method(?: \S+ Supported dtypes: \[torch\.(\w+))?'
  cause: invalid_argument
  culprit: --dtype $1
  try: --dtype $2
- match: '(?:Value error, |^ValueError: )(?:(?:This model does|\w+ models do) not support )?`?(--[a-z][\w-]+)'
  stage: launch
  cause: invalid_argument
  culprit: $1
- match: 'Number of experts in the model must be greater than 0 when expert parallelism'
  cause: invalid_argument
  culprit: --enable-expert-parallel
- match: '^(?:Value|Type|Assertion)Error: '
  within: '/vllm/\S*(?:arg_utils|cli_args|argparse_utils)\.py in \w+\n\z'
  cause: invalid_argument
- match: '^ValueError: (?:.*?\b(VLLM_[A-Z0-9_]+))?'
  within: '/vllm/envs\.py in \S+\n\z'
  cause: environment
  culprit: $1
  remedy: Correct or unset that VLLM_ variable. Kubernetes sets VLLM_PORT itself where a service is named vllm.
- match: '^ValueError: (?:Unknown level|Unable to configure)'
  within: '/vllm/logger\.py in '
  cause: environment
  culprit: VLLM_LOGGING_LEVEL
  remedy: Correct VLLM_LOGGING_LEVEL, or the file that VLLM_LOGGING_CONFIG_PATH names.
- match: 'validation errors? for (?:Cache|Scheduler|Parallel|LoRA|Speculative|Compilation|Load)Config\n(?:(\w+)\n)?'
  stage: launch
  cause: invalid_argument
  culprit: $1
- match: 'UsageError: '
  stage: config
  cause: invalid_argument

# Memory.
- match: 'is larger than the available KV cache memory.*estimated maximum model length is ([1-9]\d*)'
  stage: launch
  cause: too_large
  remedy: Give a shorter --max-model-len, or a higher --gpu-memory-utilization. vLLM estimates that $1 tokens fit.
  fix: sequence
- match: 'No available memory for the cache blocks'
  stage: launch
  cause: too_large
  summary: The weights and the dummy batch leave no memory for the KV cache.
  remedy: Raise --gpu-memory-utilization or --tensor-parallel-size, lower --max-num-batched-tokens, or use a quantised model.
  fix: sequence
- match: 'is larger than the available KV cache memory|No available memory for the cache blocks'
  cause: too_large
  remedy: Give a shorter --max-model-len, or more memory to the KV cache.
  fix: sequence
- match: 'Cannot auto-fit max_model_len|frontend multimodal GPU decoding reserves'
  cause: too_large
  remedy: Leave more memory for the KV cache, with a smaller model or more GPUs.
  fix: sequence
- match: 'max_num_seqs \((\d+)\) exceeds available Mamba cache blocks \((\d+)\)'
  cause: too_large
  culprit: --max-num-seqs $1
  remedy: Lower --max-num-seqs, or give more memory to the KV cache.
  fix: state_blocks
- match: "is larger than the maximum number of tokens that can be stored in KV cache"
  cause: too_large
  remedy: Give a shorter --max-model-len, or more memory to the KV cache.
  fix: sequence
- match: 'on kv cache allocation is less than requested memory for kv'
  stage: launch
  cause: too_large
  remedy: Ask for a smaller KV cache, with --kv-cache-memory-bytes or VLLM_CPU_KVCACHE_SPACE.
  fix: cache
- match: 'Free memory on device .* is less than desired GPU memory utilization'
  stage: launch
  cause: out_of_memory
  fix: share
- match: 'Error in memory profiling\. Initial free memory'
  stage: launch
  cause: out_of_memory
  summary: Another process freed or took GPU memory while vLLM was profiling it.
  remedy: Start it when the other processes on that GPU have settled, or size the cache with --kv-cache-memory-bytes.
  fix: share
- match: 'Available memory on node .* is less than'
  stage: launch
  cause: out_of_memory
  remedy: Free main memory, or ask for less of it with --gpu-memory-utilization.
  fix: host
- match: '^NotImplementedError$'
  within: '/vllm/platforms/interface\.py in \w+\n\z'
  cause: no_device
  summary: vLLM has detected no platform, so it finds no GPU that this build can use.
  remedy: Start it with GPU access, or use a build for this host. VLLM_LOGGING_LEVEL=DEBUG shows what it tried.
- match: 'Failed to infer device type|Device string must not be empty'
  stage: launch
  cause: no_device
  summary: vLLM finds no device that this build can use.
  remedy: Start it with GPU access, or use a build for this host.

# It only warns that its kernels do not load, and fails when it first needs one.
- match: "Failed to import from (vllm\\._\\w+)\\W.*?'(\\S+\\.so[\\d.]*): cannot open shared object[\\s\\S]*(?:'_OpNamespace'|Tried to instantiate class)"
  with_other_lines: true
  cause: missing_library
  culprit: $2
  summary: vLLM's compiled kernels ($1) did not load, because $2 is not found.
  remedy: Use a vLLM that was built for this PyTorch and this GPU, or add the folder of $2 to LD_LIBRARY_PATH.
- match: "Failed to import from (vllm\\._C)\\b(?: with|:) (.{0,300})[\\s\\S]*(?:'_OpNamespace'|Tried to instantiate class)"
  with_other_lines: true
  cause: version_conflict
  culprit: $1
  summary: "vLLM's compiled kernels ($1) did not load: $2"
  remedy: Install a vLLM that was built for this PyTorch and this GPU.

# The architecture.
- match: 'Model architecture (\w+) was supported in vLLM until v(\S+),'
  cause: removed
  culprit: $1
  remedy: Use vLLM $2 or older.
- match: 'Model architecture (\w+) is not supported in-tree anymore\. Please install the plugin at (\S+)'
  cause: removed
  culprit: $1
  remedy: Install the plugin at $2.
- match: "Command '.*vllm\\.model_executor\\.models\\.registry.* died with <Signals\\.(SIG(?:TERM|KILL|INT|HUP))"
  stage: launch
  cause: killed
  summary: The child process in which vLLM inspects the architecture was ended by $1. That says nothing against the model.
  remedy: Look for what sends it, such as a script's clean-up or the kernel for a lack of memory.
- match: "Command '.*vllm\\.model_executor\\.models\\.registry.* died with <Signals\\.(\\w+)"
  stage: launch
  cause: crash
  summary: The child process in which vLLM inspects the architecture crashed with $1. That says nothing against the model, whatever vLLM goes on to say.
  remedy: Run 'archreg list' where vLLM is installed, which names the library that crashes.
# Older versions say this of an architecture whose inspection has failed.
- match: "Model architectures \\['([^']+)'.*?\\] (?:are not supported for now\\..*'\\1'|failed to be inspected)"
  stage: launch
  cause: unknown
  culprit: $1
  summary: vLLM has the architecture $1, but its inspection in a child process failed, and this output does not show why.
  remedy: Run 'archreg query $1' where vLLM is installed, which finds out why.
- match: "Model architectures \\['([^']+)'.*\\] are not supported for now"
  cause: unknown_architecture
  culprit: $1
  summary: vLLM has no architecture $1.
- match: 'has model type `([^`]+)` but Transformers does not recognize'
  cause: unsupported_feature
  culprit: $1
  summary: Neither vLLM nor its transformers knows the model type $1.
- match: "not found in the forward method of <class '[\\w.]*?(\\w+)'>"
  cause: unsupported_feature
  culprit: $1
  summary: vLLM has no code of its own for this architecture, and its Transformers backend cannot call $1.
- match: '\b(\w+) has no vLLM implementation and the Transformers implementation is not compatible'
  stage: launch
  cause: unsupported_feature
  culprit: $1
  summary: vLLM has no code of its own for $1, and its Transformers backend cannot serve it.
- match: "does not dispatch through the Transformers attention interface|dispatches attention from more than one module|^KeyError: 'vllm'|is not compatible with vLLM"
  cause: unsupported_feature
  culprit: Transformers backend
  summary: vLLM has no code of its own for this architecture, and its Transformers backend cannot replace the model's attention.

# What this build or device lacks.
- match: 'Unknown quantization method: (\S+?)\. '
  cause: unsupported_feature
  culprit: $1
  summary: This version of vLLM does not have the quantisation method $1.
- match: '(?<!\S)(\S+) quantization is currently not supported in|The quantization method (\S+) is (?:not supported|deprecated)'
  cause: unsupported_feature
  culprit: $1$2
- match: 'Bfloat16 is only supported on GPUs with'
  cause: unsupported_feature
  culprit: bfloat16
  remedy: Give another --dtype, or use a newer GPU.
  try: [--dtype float16, --dtype float32]
- match: 'Failed to find a kernel that can implement the (\w+)|No (\w+) MoE backend supports'
  cause: unsupported_feature
  culprit: $1$2
- match: 'Selected backend (?:AttentionBackendEnum\.)?(\w+) is not valid for this configuration'
  cause: unsupported_feature
  culprit: $1
  remedy: Name another attention backend, or let vLLM choose.
  try: '!--attention-backend !--attention-config.backend !VLLM_ATTENTION_BACKEND'
- match: 'No valid attention backend found for.*\bkv_cache_dtype=(?!auto)'
  cause: unsupported_feature
  culprit: attention backend
  summary: &no_backend None of vLLM's attention backends can serve this model, with these arguments, on this device.
  try: '!--kv-cache-dtype'
- match: 'No valid attention backend found for'
  cause: unsupported_feature
  culprit: attention backend
  summary: *no_backend
- match: '\b(\w+ KV cache) is not supported by the \w+ attention backend'
  cause: unsupported_feature
  culprit: $1
  try: '!--kv-cache-dtype'
- match: "MoE backend '(\\w+)' does not support"
  cause: unsupported_feature
  culprit: $1
- match: 'with CUDA capability (sm_\d+) is not compatible with the current PyTorch'
  cause: unsupported_feature
  culprit: $1
  remedy: Use a later GPU, or builds of vLLM and PyTorch that were compiled for this one.
- match: 'No valid [\w ]*backend found|is not supported for the current GPU|[Mm]in(?:imum)? capability'
  cause: unsupported_feature
- match: '\b(\w+) does not support LoRA yet|vLLM (?:does not yet support|only supports) (\S+)'
  cause: unsupported_feature
  culprit: $1$2
- match: '_C::(\w+)\(\) expected at most 0 argument'
  cause: unsupported_feature
  culprit: $1
  summary: This build of vLLM lacks the kernel $1.

# The files.
- match: 'Cannot find any model weights with'
  cause: incomplete_model
  summary: vLLM finds no weight files of a kind that it reads at the top of the folder.
- match: '(\S+) doesn''t contain tensors'
  cause: incomplete_model
  culprit: $1
  summary: $1 has no adapter_model.safetensors or adapter_model.bin.
  remedy: Download or save the adapter again, with its weights.
- match: 'Weight files referenced in index but missing'
  cause: incomplete_model
- match: "Invalid repository ID or local directory specified: '([^']+)'"
  stage: launch
  cause: missing_file
  culprit: $1
  summary: vLLM finds no folder $1 with a config.json, and no model of that name on the hub.
- match: "Invalid repository ID or local directory specified: '([^']+)'"
  cause: incomplete_model
  culprit: $1
  summary: vLLM finds no config.json in $1. It reads a params.json only beside consolidated*.safetensors.
- match: 'Cannot find the config file for (\S+)'
  cause: invalid_config
  culprit: $1

# The tensors.
- match: "There is no module or parameter named '([^']+)'|Attempted to load nested weight '([^']+)'"
  cause: weights_mismatch
  culprit: $1$2
- match: &missing "Following weights were not initialized from checkpoint: \\{'([^']+)'"
  stage: launch
  cause: weights_mismatch
  culprit: $1
- {match: *missing, stage: weights, cause: weights_mismatch, culprit: $1}
- match: "is tied to '([^']+)' in .* was not found in the checkpoint"
  cause: weights_mismatch
  culprit: $1
- match: "expected target modules in .* but received \\['([^']+)'"
  cause: weights_mismatch
  culprit: $1
  summary: The model has no layer that can take the adapter's $1.
  remedy: Serve the adapter with the model that it was made for. If that is this one, merge the adapter into it.
- match: 'Attempted to load weight \(|Tried to load weights of size|exceeds dimension size|The embedding LoRA size|is unsupported LoRA weight'
  cause: weights_mismatch

- match: 'Class validation error for validator .*\s+\w+Error: (.*)'
  cause: invalid_config
  summary: 'vLLM refuses the config: $1'

- match: "from 'vllm' \\((\\S+/vllm\\.py)\\)|'vllm' is not a package"
  stage: launch
  cause: shadowed_module
  culprit: $1
  summary: A file named vllm.py is imported in the place of vLLM.
  remedy: Rename that file.
- match: "No module named 'vllm\\._(?:C|version)'"
  within: '^(?!.*-packages/)\S*/vllm/\S+ in '
  cause: shadowed_module
  culprit: vllm
  summary: vLLM is imported from a source folder that has not been built, and not from an installation.
  remedy: Start it from another folder, or take that one off PYTHONPATH, or build it.

- match: '^TimeoutError: (?:RPC call to \w+ timed out|Timed out waiting for engine).*'
  stage: launch
  cause: timeout
  summary: 'vLLM gave up on its own workers, which were slow or hung: $&'
  remedy: If they were still loading or compiling, raise VLLM_ENGINE_READY_TIMEOUT_S or VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS. If not, 'py-spy dump --pid PID' shows where they hang.

# It says this as a script exits, too.
- match: '\A(?:.*\n){0,3}?.*died, exit code: -15\z'
  cause: harmless
- match: '(?:Worker|Engine core) proc (\S+) died unexpectedly(?!.*exit code: -)'
  stage: launch
  cause: unknown
  culprit: $1
  summary: The process $1 died, and this output does not have its reason.
  remedy: Look in the launch's other stream, and in dmesg for a lack of memory. 'archreg run' sees the signal and takes the stack.
- match: 'Engine core initialization failed|WorkerProc (?:initialization failed|failed to start)|EngineCore (?:failed to start|encountered)|EngineDeadError|Engine (?:core proc \S+ died|process failed to start)|Worker proc \S+ died|WorkerProc (?:hit an exc|failed)|output_handler failed|engine core exited|Got fatal signal from worker|terminating server process|Error raised in subprocess|Error in inspecting model|^RuntimeError: (?:cancelled|Executor failed\.)$'
  cause: consequence
