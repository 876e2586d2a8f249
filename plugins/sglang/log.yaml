# How SGLang's output shows its steps, and what its files are for. docs/adapters.md describes the rows.

events:
  - {says: [/sglang/, sglang.launch_server, sglang.srt, sglang serve], is: sign}
  - {says: ['usage: launch_server.py', mem-fraction-static, sigquit from a child], is: sign}
  - {says: ['launch_server.py: error: ', 'sglang serve: error: '], is: fatal}
  - {says: [server_args=, 'server_args: {'], is: start, phase: arguments, text: starting its tokenizer and schedulers}
  - {says: server_args=, match: "log_level'?[=:] ?'(?!error)", is: server}  # A script's engine is quiet.
  - {says: Ignore import error when loading, is: sign}
  - {says: [HuggingFace chat template, Inferred chat template], phase: tokenizer, text: starting its schedulers}
  - {says: Init torch distributed begin, phase: distributed, text: joining its ranks (torch.distributed)}
  - {says: sglang is using nccl, phase: distributed, text: starting NCCL between its ranks}
  - {says: [Init torch distributed ends, Load weight begin], phase: weights}
  - {says: [checkpoint shards, loading shards], phase: weights, shared: true}
  - {says: Load weight end, phase: memory, text: allocating its KV cache}
  - {says: [KV Cache is allocated, Memory pool end], phase: warm_up, text: setting up its attention backend}
  - {says: [Entering DeepGEMM JIT Pre-Compile, DeepGEMM warmup], phase: compile, text: compiling DeepGEMM's kernels, remedy: "That takes 10 to 20 minutes. Run 'python3 -m sglang.compile_deep_gemm' with the same arguments once, and keep its cache."}
  - {says: [graph begin, Capture cuda graph bs, Capturing batches, Capturing num tokens, Compiling num tokens], phase: graphs, text: capturing CUDA graphs}
  - {says: [graph end. Time elapsed, max_total_num_tokens=], is: loaded, phase: server}
  - {says: Capturing batches, match: '100%', is: loaded}
  - {says: Uvicorn running on, phase: warm_up, text: answering its own warm-up request, shared: true}
  - {says: Dummy health check server, is: [follower, ready]}
  - {says: [Decode batch], is: serving}
  - {says: Gracefully exiting, is: stop, text: SIGTERM}
  - says:
      - hit an exception
      - Exception in ModelTpServer
      - Received sigquit from a child process
      - SIGQUIT received
      - Initialization failed. warmup error
      - Watchdog timeout (
      - scheduler is dead
      - Triggering SIGQUIT for cleanup
      - Child process unexpectedly failed
    is: fatal
    shared: true
  - {says: ["No module named 'sglang'", No module named sglang], match: 'named ''?sglang(?:\.launch_server)?''?\)?$', is: fatal}

places:
  # Its image has it as a source tree, beside the packages that it calls.
  - at: '/sgl-workspace/sglang/'
    raises: '^TypeError: \S+\(\) (?:got an unexpected keyword|takes \w.* positional|missing \d+ required)'
    cause: version_conflict
    code: a call that the installed version of the other side does not take
    remedy: "Install the versions that SGLang declares: 'pip check' lists the conflicts."
  - at: '/sglang/'
    raises: '^(?:[\w.]+\.)?(?:Runtime|Accelerator|Internal)Error: [^\n]*(?:(?i:cutlass|nvrtc|ptxas|cudnn|cublas|hipblas|marlin_\w*gemm)|\.cuh?:\d+|Triton Error|(?:CUDA|HIP) (?:driver )?error: )'
    cause: kernel_failure
    code: a GPU kernel
    fix: kernel
  - at: '/sglang/'
    raises: '^AssertionError(?:: \d+ is not divisible by|[\s\S]*(?:% (?:self\.)?\w*tp_size|tp_size %))'
    cause: invalid_argument
    code: the split of the model between its ranks
    remedy: Give a --tp-size that divides the model's heads and sizes.
  - at: '/sglang/\S+ in <module>$'
    raises: '^(?:ImportError|ModuleNotFoundError)'
    cause: version_conflict
    code: an import of something that the installed packages lack
    remedy: "Install the engine again, with the versions that it declares: 'pip check' lists the conflicts."
  - at: '/sglang/srt/(?:server_args|arg_groups/\w+)\.py'
    phase: arguments
  - at: '/sglang/'
    raises: '^(?:NotImplementedError: (?!Could not run)\w|(?:Value|Assertion|Runtime)Error: [^\n]*(?:(?:is|are) not (?:\w+ )?supported|does not (?:\w+ )?support|only support|is only (?:supported|available|implemented)|[Uu]nsupported))'
    cause: unsupported_feature
    code: its own check of what it can do
    remedy: Leave out the flag that the message is about, or use another version of SGLang, another device or another variant of the model.
  - at: '/sgl_kernel/|/sglang/jit_kernel/|/sglang/\S*marlin\w*\.py'
    raises: '^(?:[\w.]+\.)?(?:Runtime|NotImplemented|Accelerator|Internal)Error'
    cause: kernel_failure
    code: one of SGLang's own kernels
    fix: kernel
  - at: '/sglang/'
    raises: '^(?:Value|Assertion|Runtime)Error: [^\n]*(?: `?--[a-z]\w+|\bSGLANG_[A-Z_]+)'
    cause: invalid_argument
    code: its own check of the launch
    remedy: Change the flag or the variable that the message names.
  - {at: '/sglang/\S*graph_runner\.py', raises: '^Exception: Capture [\w ]*graph failed', cause: kernel_failure, code: a kernel that runs as it captures a graph, fix: kernel}
  - at: '/sglang/srt/(?:configs/model_config|\S*hf_transformers\S*)\.py'
    raises: '^[\w.]*(?:Value|Key|Assertion)Error'
    phase: config
    cause: invalid_config
    code: the reader of the model's config
    remedy: Change the argument or the value in the config that the message is about.
  - at: '/sglang/\S+ in (?:\w*weight_loader\w*|_?(?:do_)?load_\w*weights?\w*|_load_(?:w13|w2)\w*)$'
    raises: '^(?:KeyError|AssertionError|IndexError|(?:Value|Attribute)Error: .*(?:weight|param|shard|size|scale)|RuntimeError: .*(?:shape|size|dimension))'
    phase: weights
    cause: weights_mismatch
    code: the weight loader, where a tensor of the checkpoint does not fit the model
    remedy: Use the config and the quantisation settings that were saved with these weights, or an SGLang that knows this checkpoint's layout.
  - {at: '/sglang/\S+ in (?:load_model|load_weights|process_weights_after_loading|create_weights)$', phase: weights}
  - {at: '/sglang/\S+ in init_torch_distributed$', phase: distributed, raises: '^(?:[\w.]+\.)?(?:Runtime|Dist\w*|Timeout)Error', cause: distributed_start, code: the set-up of its ranks, fix: rendezvous}
  - {at: '/sglang/\S+ in (?:init_memory_pool|_create_buffers)$', phase: memory}
  - {at: '/sglang/\S*graph_runner\.py:\d+ in (?:__init__|capture\w*)$', phase: graphs}
  - {at: '/sglang/\S+ in (?:init_attention_backend|kernel_warmup)$', phase: warm_up}

fixes:
  weights: The weights themselves do not fit, so a shorter context does not help. Raise --tp-size, use a quantised model, or give --cpu-offload-gb.
  sequence: Give a larger --mem-fraction-static or --tp-size, or use a GPU with more memory.
  cache: Lower --mem-fraction-static or --max-total-tokens, which size the KV cache.
  graphs: CUDA graphs need room beside the KV cache. Lower --mem-fraction-static or --cuda-graph-max-bs, or give --disable-cuda-graph.
  batch: The KV cache leaves too little for the warm-up. Lower --mem-fraction-static or --chunked-prefill-size.
  requests: Lower --mem-fraction-static, --chunked-prefill-size or --max-running-requests.
  share: Stop the other process that holds the GPU, which nvidia-smi or amd-smi shows, or choose another with CUDA_VISIBLE_DEVICES.
  kernel: Choose other kernels with --attention-backend, --moe-runner-backend, --quantization or --tp-size, or use an SGLang that was built for this GPU.
  flashinfer: Do without FlashInfer, with another --attention-backend and --sampling-backend, or install a FlashInfer that fits this GPU and CUDA.
  aiter: Set SGLANG_USE_AITER=0 and choose another --attention-backend, or update aiter.
  deep_gemm: Set SGLANG_ENABLE_JIT_DEEPGEMM=0, or install a CUDA toolkit that DeepGEMM can use.
  attention: Choose another with --attention-backend.
  triton: Choose another --attention-backend, --kv-cache-dtype or --moe-runner-backend, or install the Triton that this PyTorch declares.
  compile: Give --disable-cuda-graph, and leave out --enable-torch-compile.
  stalled_graphs: A first start compiles kernels here for minutes. Allow it more time, lower --cuda-graph-max-bs, or give --disable-cuda-graph.
  stalled_distributed: Check that all of --nnodes have started and reach --dist-init-addr. Start it with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1.

# SGLang logs every setting after it has worked them out, so only those that a user would have set
# are carried over.
record:
  arguments: '^server_args(?:=ServerArgs\(|[=:] ?\{)(.*)'
  model_keys: [model_path]
  defaults:
    tp_size: '1'
    pp_size: '1'
    dp_size: '1'
    ep_size: '1'
    enable_dp_attention: 'False'
    dtype: "'auto'"
    quantization: None
    kv_cache_dtype: "'auto'"
    load_format: "'auto'"
    revision: None
    trust_remote_code: 'False'
    is_embedding: 'False'
    context_length: None
    mem_fraction_static: None
    max_running_requests: None
    max_total_tokens: None
    chunked_prefill_size: None
    cpu_offload_gb: '0'
    attention_backend: None
    disable_cuda_graph: 'False'
    disable_radix_cache: 'False'
    json_model_override_args: "'{}'"
    tokenizer_mode: "'auto'"
    model_impl: "'auto'"
    page_size: None|1
    enable_torch_compile: 'False'
    enable_lora: None|False
    max_lora_rank: None
    chat_template: None
    tool_call_parser: None
    reasoning_parser: None
    speculative_algorithm: None
    speculative_draft_model_path: None
    speculative_num_steps: None
    speculative_eagle_topk: None
    speculative_num_draft_tokens: None
