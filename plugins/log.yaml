# What any launch's output may show, whatever its engine. docs/adapters.md describes the rows.

events:
  - {says: 'nohup: ignoring input', phase: start}
  - {says: 'HTTP/1.1" ', is: server}
  - {says: 'HTTP/1.1" 200', match: 'POST \S*/(?:completions|generate|embeddings|responses|messages|rerank|score|encode)', is: serving}

  # Locks and downloads, which look like a hang.
  - says: waiting for baton release
    match: 'waiting for baton release at (\S+)'
    is: wait
    text: the compile lock $1
    remedy: If no compiler is running, a killed process has left the lock behind. Remove $1, and start again.
  - says: [still waiting to acquire lock, not acquired on]
    match: '(?:acquire lock|not acquired) on (\S+?),?\s'
    is: wait
    text: the lock $1
    remedy: If no other process is downloading or compiling, remove $1, and start again.
  - says: [The client socket has failed to connect, The client socket has timed out, 'will retry', 'failed to connect']
    match: '[Ss]ocket.*(?:to|for) \(?(\[[^\]]+\]:\d+|[\w.-]+[,:] ?\d+)'
    is: wait
    text: the first rank at $1
    remedy: Start the first node, and check that this one can reach $1.
  - says: Failed to connect to GCS
    is: wait
    text: Ray's head node
    remedy: Start Ray's head, and check RAY_ADDRESS and the firewall. 'ray status' shows whether it answers.

  # Who ends a launch.
  - says: 'archreg sees the stop: '
    match: '^archreg sees the stop: (.*)'
    is: stop
    text: $1
  - says: DUE TO TIME LIMIT
    is: stop
    text: Slurm, at the job's time limit
    remedy: If it was still making progress, raise the job's --time.
  - says: [DUE TO PREEMPTION, DUE TO NODE FAILURE, DUE TO JOB REQUEUE]
    match: 'DUE TO ([A-Z ]*[A-Z])'
    is: stop
    text: Slurm ($1)
    remedy: Submit the job again.
  - {says: ' CANCELLED AT ', is: stop, text: 'a cancellation of the Slurm job'}
  - says: [failed startup probe, failed liveness probe]
    match: '(startup|liveness) probe'
    is: stop
    text: Kubernetes, as its $1 probe failed
    remedy: If it was still making progress, give it a startupProbe that allows for the whole start.
  - says: operation timed out. Terminating
    is: stop
    text: systemd, at the unit's time-out
    remedy: If it was still making progress, raise TimeoutStartSec.
  - {says: 'Stopping ', match: '^Stopping (?:\S+\.service|container )', is: stop, text: its service manager}
  - {says: ['Gracefully stopping', 'The operation was canceled'], is: stop, text: whoever started it}
  - {says: 'KeyboardInterrupt: ', match: '^KeyboardInterrupt: .*terminated', is: stop, text: SIGTERM}
  - {says: KeyboardInterrupt, match: '^(?:\^C)*KeyboardInterrupt\s*$', is: stop, text: an interrupt (Ctrl-C or SIGINT), shared: true}
  - says: [SIGTERM received, received SIGTERM, got SIGTERM, SIGINT received, received SIGINT, Got signal, received signal, Received Signals.SIG, 'Received 15 death', 'Received 2 death']
    match: '(SIG(?:TERM|INT|HUP)|signal:? (?:15|2)\b|\b(?:15|2) death)'
    is: stop
    text: $1
    shared: true
  - {says: Terminated, match: '(?:^|: +\d+ |\]\+ +|task \d+: )Terminated(?:$|: 15$| +.*(?:vllm|sglang|llama|python|serve|\$))', is: stop, text: SIGTERM, shared: true}
  - {says: ' timed out after ', match: '(?i)Command .*(?:llama|vllm|sglang).* timed out after ([\d.]+) sec', is: stop, text: "a script's time-out of $1 s", remedy: 'If it was still making progress, have the script wait longer.'}
  - says: [timed out, timeout, 'did not become', 'not ready', 'did not start', 'failed to start within', 'gave up', 'giving up']
    match: '(?i)^(?!.*(?:engine|worker|rank)s? (?:core )?proc)(?!.*=).{0,60}?(?:time(?:d )?out[^.]{0,30}wait\w* for (?:the )?(?:[\w.-]+ )?(?:server|vllm|sglang|health|service)|(?:server|vllm|sglang|service) (?:\S+ )?(?:did not|failed to|not) (?:become |start|come up|ready)[^.]{0,20}(?:within|after|in time|in \d))'
    is: stop
    text: a script that gave up waiting for it
    remedy: If it was still making progress, have the script wait longer.

  - {says: [Shutting down], match: '^ *Shutting down$', is: farewell}
  - {says: [Waiting for application shutdown, 'at interpreter shutdown, possibly'], is: farewell}

  - {says: ['terminate called after throwing', 'Fatal Python error: ', 'Memory access fault by GPU', 'HW Exception by GPU', 'Aborting with error', watchdog thread terminated with exception], is: fatal}
  - {says: [oom-kill event, oom_kill event, 'Out of memory: Killed'], is: fatal}
  - {says: OOMKilled, match: '(?:^|[Rr]eason"?: *"?|\d/\d +)OOMKilled|OOMKilled"?: *true', is: fatal}

# A traceback is read from its innermost frame outward. The first row with a phase gives the phase,
# and the first with a cause gives the cause.
places:
  # Packages that were built or written for another version of their neighbour.
  - at: '/transformers_modules/\S*?([^/]+\.py):'
    raises: '^(?:Attribute|Import|Type|Key)Error'
    cause: version_conflict
    code: the model's own code ($1), which does not fit the installed transformers
    remedy: Install the transformers version that the model's config.json names, or update the model's files.
  - at: '/(transformers|huggingface_hub|torch|triton)/(?!nn/)\S+ in __getattr(?:ibute)?__$'
    raises: "^AttributeError: (?!'\\w*Config' object)"
    cause: version_conflict
    code: a use of something that the installed $1 lacks
    remedy: "Install the versions that the engine declares: 'pip check' lists the conflicts."
  - at: '/transformers/(?:configuration_utils|models/(?!auto/)\S+/configuration_\w+)\.py'
    phase: config
    cause: invalid_config
    code: the model's config, as transformers reads it
    remedy: Fix that key in config.json, or use the transformers version that the file names.

  - at: '-packages/\S+ in <module>$'
    raises: '^(?:ImportError|ModuleNotFoundError|AttributeError: (?:type object|module) )'
    cause: version_conflict
    code: an import of something that the installed packages lack
    remedy: "Install the engine again, with the versions that it declares: 'pip check' lists the conflicts."

  # Kernels.
  - {at: '/flashinfer(?:_\w+)?/|flashinfer::', cause: kernel_failure, code: a kernel of FlashInfer, fix: flashinfer}
  - {at: '/aiter/|aiter::|/ck_tile/', cause: kernel_failure, code: a kernel of aiter, fix: aiter}
  - {at: '/deep_gemm\w*[/.]|deep_gemm::', cause: kernel_failure, code: a kernel of DeepGEMM, fix: deep_gemm}
  - {at: '/(?:vllm_)?flash_attn\w*/|flash_attention\.py:\d+ in flash_attn', cause: kernel_failure, code: a kernel of FlashAttention, fix: attention}
  - {at: '/xformers/', cause: kernel_failure, code: a kernel of xFormers, fix: attention}
  - {at: '/triton/(?:compiler|backends|runtime|language)/|/triton_kernels/', cause: kernel_failure, code: a kernel that Triton compiles, fix: triton}
  - {at: '/(tilelang|cutlass|tvm_ffi|neuronxcc|libneuronxla|torch_neuronx|neuronx_distributed)/', raises: '^(?!KeyError)', cause: kernel_failure, code: a kernel that $1 builds, fix: kernel}
  - {at: '/torch/utils/cpp_extension\.py', cause: kernel_failure, code: a kernel that is compiled as it starts, fix: toolchain}
  - {at: '/torch/(?:_inductor|_functorch/_aot\w+)/', raises: '^torch\._(?:inductor|dynamo)|Inductor|[Cc]ompil', cause: kernel_failure, code: torch.compile, fix: compile}
  - {at: '/torch/_dynamo/(?!eval_frame|external_utils)', cause: kernel_failure, code: torch.compile, fix: compile}
  - {at: '/torch/cuda/graphs\.py:\d+ in (?:capture_end|capture_begin|__exit__)', phase: graphs, cause: kernel_failure, code: the capture of a CUDA graph, fix: compile}
  - {at: '/torch/_ops\.py:\d+ in __call__$', raises: '^(?:RuntimeError|NotImplementedError|torch\.AcceleratorError)', cause: kernel_failure, code: a compiled kernel, fix: kernel}

  # Ranks.
  - at: '/torch/distributed/(?:rendezvous|distributed_c10d)\.py:\d+ in (?:\w*rendezvous\w*|_create_c10d_store|init_process_group|_?new_\w*group\w*)'
    phase: distributed
    cause: distributed_start
    code: the meeting of its ranks
    fix: rendezvous
  - {at: '/pynccl\w*\.py|/deep_ep/|/custom_all_reduce\.py|/torch/distributed/(?:distributed_c10d|_symmetric_memory)', cause: distributed_start, code: the link between its ranks, fix: nccl}
  - {at: '/ray/_private/(?:worker\.py:\d+ in init$|services|node)|/ray/util/placement_group', phase: distributed, cause: distributed_start, code: "Ray's set-up", fix: ray}
  - {at: '/pynvml\.py|/amdsmi/|/torch/cuda/__init__\.py:\d+ in (?:_lazy_init|set_device|_check_capability)', raises: '^(?!.*(?:fork|spawn))', cause: no_device, code: the GPU's driver, fix: driver}

  # What it reads.
  - {at: '/argparse\.py', phase: arguments, cause: invalid_argument, code: the argument parser, remedy: 'Change that argument, or leave it out.'}
  - at: '/huggingface_hub/(?:file_download|_snapshot_download|hf_api|hf_file_system|utils/_http)\.py|/modelscope/hub/'
    cause: missing_file
    code: the download of the model
    remedy: Check the model's name, HF_TOKEN and the way to the hub, or download the model first and give its folder.
  - {at: '/jinja2/', cause: invalid_template, code: the chat template, remedy: 'Fix the template, or give another with --chat-template.'}
  - at: '/transformers/\S*(?:tokenization_\w+|convert_slow_tokenizer)\.py|/(?:tiktoken|sentencepiece|mistral_common|openai_harmony)/'
    phase: tokenizer
    cause: invalid_tokenizer
    code: the tokenizer
    remedy: Download the tokenizer's files again, or use the transformers version that saved them.
  - {at: '/safetensors/|/torch/serialization\.py', phase: weights, cause: invalid_model, code: the reader of the weights' files, remedy: Download or save the weights again.}
  - {at: '/transformers/modeling_utils\.py:\d+ in from_pretrained', phase: weights}
  - {at: ' in (?:create_server_socket|create_server|server_bind)$', phase: arguments}

fixes:
  # Each kind of out_of_memory.
  gpu: Free memory or raise the limit on it, or use a shorter context, a smaller batch, more devices or a quantised model.
  weights: The weights themselves do not fit, so a shorter context does not help. Use more or larger GPUs, or a quantised model.
  sequence: Use a shorter context, or leave more memory to the KV cache.
  cache: Ask for a smaller KV cache, with a shorter context or a smaller share of the GPU.
  graphs: Capture fewer graphs, or leave more memory beside the KV cache.
  batch: Make the batches smaller, or leave more memory beside the KV cache.
  requests: Allow fewer or shorter requests at once, or leave more memory beside the KV cache.
  share: Stop the other process that holds the GPU, which nvidia-smi or amd-smi shows, or choose another GPU.
  buffer: One buffer is over the driver's limit, so freeing memory does not help. Use another driver or backend, or keep the large tensor on the CPU.
  host: Raise the memory limit of the container or the job, or free main memory.
  shared_memory: Enlarge it, with docker's --shm-size or --ipc=host, or an emptyDir whose medium is Memory.

  kernel: Choose another backend for that layer, or use a build that was made for this GPU.
  toolchain: Install the CUDA toolkit that PyTorch was built for, with a C++ compiler and ninja, and set CUDA_HOME.
  flashinfer: Choose another backend than FlashInfer, or install a FlashInfer that fits this GPU and CUDA.
  aiter: Switch aiter off, or update it.
  deep_gemm: Switch DeepGEMM off, or install a CUDA toolkit that it can use.
  attention: Choose another attention backend.
  triton: Install the Triton that this PyTorch declares, or choose another backend for that layer.
  compile: Start it without compilation and graphs.
  kernel_fault: A kernel is the suspect, and not the hardware. GPUs report late, so start it without graphs and with CUDA_LAUNCH_BLOCKING=1 (AMD_SERIALIZE_KERNEL=3 on ROCm) to see which. If only one GPU does it, test that one.
  hardware: The hardware is the suspect. Look for Xid or amdgpu lines in dmesg, and reset or replace that GPU.
  lost_device: The driver reset the GPU, for a kernel that ran too long, a lack of memory or a hardware fault. dmesg says which. Try a smaller batch, or another driver.
  driver: Check that nvidia-smi or amd-smi works where it runs, and that CUDA_VISIBLE_DEVICES names GPUs that exist.
  rendezvous: Check that every node has started, with the same address, port and number of nodes, and that they reach each other.
  nccl: Start it with NCCL_DEBUG=INFO, which prints the reason. NCCL_P2P_DISABLE=1 or NCCL_IB_DISABLE=1 shows whether that link is at fault.
  nccl_reason: "Act on that reason: check that every rank sees its GPU, and reaches the others. NCCL_P2P_DISABLE=1, NCCL_IB_DISABLE=1 or NCCL_SOCKET_IFNAME takes another way."
  ray: "'ray status' shows which nodes and GPUs the cluster has."
  debugger: Start it without the debugger, or keep the debugger out of child processes and compiled code.
  engine_error: If that message is about a flag or the model, change it. If not, try another version of the engine, and send its authors this traceback.
  engine_error_serving: A request or its load brought this about. Start it again, try another version of the engine, and send its authors this traceback.

  stalled: If it stays at that step, 'py-spy dump --pid PID' shows what each of its processes is doing.
  stalled_distributed: Check that every rank has started and can reach the others. Start it with NCCL_DEBUG=INFO, and try NCCL_P2P_DISABLE=1.
  stalled_weights: Slow storage or a download is the usual reason. Keep the model on a local disk, and allow it more time.
  stalled_compile: A first start compiles for minutes. Allow it more time, and keep its cache folder between starts.
  log_ends: If the process is gone, its exit status or dmesg shows whether the kernel killed it for memory.

record:
  device: '\b(?:NVIDIA|Tesla)[ _]((?:GeForce[ _])?(?:RTX[ _])?(?:PRO[ _])?[A-Z]{0,2}\d{1,4}[A-Z]?(?:[ _-](?:SXM\d?|PCI[eE]|NVL|Ada|Ti|SUPER|D|\d+GB))*)\b(?!\.\d)'
  memory: '(?:CUDA out of memory\..* total capaci?ty of |Free memory on device (?:cuda:\d+ )?\([\d.]+/)([\d.]+ [GM]iB)'
