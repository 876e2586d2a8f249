# How llama.cpp's output shows its steps, and what its functions are for. docs/adapters.md describes the rows.

events:
  - {says: [llama_model_load, common_chat_, common_init_, common_params, llama_init_from, gguf_init_from, ggml_, /ggml, llama.cpp, llama-server, llama_cpp], is: sign}
  - {says: ['error while handling ', 'error: invalid argument: '], match: '^error(?: while handling (?:argument|environment variable) "|: invalid argument: )', is: fatal}
  - {says: ['ggml_cuda_init: ', 'ggml_vulkan: Found', 'load_backend: loaded', 'ggml_metal_device_init: GPU name'], is: start, phase: start, text: looking for its devices}
  - {says: ['build: ', 'build = ', 'build_info: '], match: '^(?:main: )?build(?:_info)?(?::| =) b?\d+[ -]', is: start, phase: arguments}
  - {says: [threads for HTTP server, binding port with default, HTTP server is listening], is: server, phase: arguments}
  - {says: ['main: loading model', 'load_model: loading model'], is: [start, server], phase: config, text: opening the model}
  - {says: [common_download_file, trying to download model], phase: config, text: downloading the model}
  - {says: fitting params to device memory, phase: config, text: fitting its settings to the devices' memory}
  - {says: 'llama_model_loader: loaded meta data', phase: config, text: reading the model's header}
  - {says: ['load_tensors: ', 'Loading model...'], phase: weights}
  - {says: [constructing llama_context, 'llama_new_context_with_model: n_', 'llama_init_from_model: n_'], phase: memory, text: allocating its KV cache}
  - {says: ['sched_reserve: reserving', 'KV buffer size', 'KV self size'], phase: warm_up, text: reserving its compute buffers}
  - {says: ['graph splits', 'compute buffer total size'], is: loaded, phase: warm_up}
  - {says: warming up the model with an empty run, phase: warm_up, text: warming up with an empty run}
  - {says: [initializing slots], phase: server}
  - {says: ['main: model loaded', 'llama_server: model loaded', ' listening on http', HTTP server listening, llama server listening], is: listening, phase: server}
  # Newer builds say no more than this. The function's name before it varies.
  - {says: ': listening on ', match: '^srv +\w+: listening on (?:https?|unix)://', is: [ready, server]}
  - {says: [all slots are idle, launch_slot_, processing task], is: [server, serving]}
  - {says: [print_timing, ' eval time = ', 't/s | Generation:', 'perplexity: calculating', 'Final estimate: PPL'], is: serving}
  - {says: [' POST /'], match: 'request: POST /\S+ \S+ 200', is: serving}
  - {says: ['generate: n_ctx = ', 'interactive mode on', 'available commands:', llama runner started], is: ready}
  - {says: [' GiB |', ' MiB |'], match: '^\|.*\| +(?:pp|tg) ?\d+', is: serving}
  - {says: '| model ', match: '^\| model +\|.*\| backend', phase: start, text: loading the model to benchmark it}
  - {says: [cleaning up before exit], is: farewell}
  - {says: [Received second interrupt, Interrupted by user], is: stop, text: an interrupt (Ctrl-C)}
  - says: ['GGML_ASSERT', 'exiting due to ', ': fatal error', ': CUDA error', ': ROCm error', ': MUSA error', ' error: failed to ', 'error: unable to load model', 'error: failed to download', 'CUDA error ']
    match: 'GGML_ASSERT|exiting due to|\.(?:cu|cuh|cpp|c|m|h):\d+: |^(?:(?:main|llama_bench|\w+_params) ?: )?error: |^CUDA error \d+ at '
    is: fatal
    shared: true
  - {says: ['.cpp:', 'ggml.c:', 'main: error: '], match: '^\S*(?:ggml|llama)\S*\.c(?:pp)?:\d+: (?!warning|note|error)|^main: error: .*(?:model|context|backend|prompt)', is: fatal}

# A native error has no traceback, so these are held against its lines, which start with a file or a function.
places:
  - at: 'ggml-(cuda|hip|vulkan|metal|sycl|opencl|cann|musa)\S*:\d+: |\bggml_(cuda|hip|vulkan|metal|sycl)\w*: .*(?:failed|[Ee]rror)'
    cause: kernel_failure
    code: a kernel of its $1$2 backend
    fix: kernel
  - at: '(\w[\w-]*\.(?:cpp|c|h|cu|m):\d+): |GGML_ASSERT: \S*?(\w[\w-]*\.\w+:\d+)'
    cause: engine_error
    code: an assertion of its own, at $1$2
    remedy: Try the newest llama.cpp, and without the flags and the draft model or projector that this launch adds. If it stays, send its authors that line.
  - {at: 'KV cache|kv.cache', phase: memory}
  - {at: 'compute (?:pp |tg )?buffers|gallocr_reserve|graph_reserve', phase: warm_up}
  - at: '^(?:llama_model_load|llama_load_model\w*): error loading model|^error loading model'
    phase: weights
    cause: invalid_model
    code: the model loader
    remedy: Use a newer llama.cpp, or download or convert the model again.
  - {at: '^(?:clip_\w+|mtmd_init\w*): ', cause: invalid_model, code: the loader of the projector, remedy: 'Give --mmproj the projector that was made for this model, or use a newer llama.cpp.'}
  - at: '^(?:llama_init_from_model|llama_new_context_with_model): '
    phase: memory
    cause: invalid_argument
    code: the set-up of its context
    remedy: Change the flag that the message is about.
  - at: '^(?:common_download\w*|get_hf_\w+|error from HF API)'
    phase: config
    cause: missing_file
    code: the download of the model
    remedy: Check the repository's and the file's name, HF_TOKEN and the way to the hub, or give a local file with -m.

fixes:
  weights: The weights themselves do not fit, so a shorter context does not help. Keep some on the CPU with a lower -ngl or with --n-cpu-moe, or use a smaller quantisation.
  cache: The KV cache does not fit. Give a smaller -c, or quantise the cache with -ctk and -ctv.
  batch: The compute buffers do not fit. Give a smaller -ub or -c, switch flash attention on, or lower -ngl.
  requests: Leave more room on the GPU, with a smaller -ub, -c or -ngl.
  gpu: Give a lower -ngl, or a smaller -c or -ub.
  buffer: One buffer is over the driver's limit, so freeing memory does not help. Use another driver (RADV for AMDVLK) or backend, or keep the large tensor on the CPU with -ot.
  kernel: Try it without flash attention and a quantised cache, or a llama.cpp that was built for this GPU (CMAKE_CUDA_ARCHITECTURES or GPU_TARGETS). A start with no layers on the GPU shows whether the GPU's backend is at fault.
  kernel_fault: A kernel or the driver is the suspect, and not the hardware. Try it without flash attention, with a smaller -ub, or on another version of llama.cpp or the driver.
  stalled: If it stays at that step, 'gdb -p PID -batch -ex "thread apply all bt"' shows what it is doing.
  stalled_weights: Slow storage, or a model that does not fit in main memory, is the usual reason. Try --no-mmap, and allow it more time.

record:
  version: '^(?:main: )?build(?:_info)?(?::| =) b?([1-9]\d{3,})[ -]'
  memory: '^\s*(?:Device \d+: .*, compute capability .*VRAM: |- CUDA\d+ +: .*\()(\d+ MiB)'
  capability: '^\s*Device \d+: .*, compute capability (\d+\.\d)'
  devices: '^ggml_cuda_init: found (\d+) CUDA devices'
  # It logs no list of its arguments, only what came of some. Defaults are left out.
  options:
    --ctx-size $1: '^llama_\w+: n_ctx +=\s+(\d+)$'
    --batch-size $1: '^llama_\w+: n_batch +=\s+(?!2048$)(\d+)$'
    --ubatch-size $1: '^llama_\w+: n_ubatch +=\s+(?!512$)(\d+)$'
    --parallel $1: '^llama_\w+: n_seq_max +=\s+(?!1$)(\d+)$'
    --kv-unified: '^llama_\w+: kv_unified += true$'
    --flash-attn: '^llama_\w+: flash_attn += 1$'
    --flash-attn on: '^llama_\w+: flash_attn += enabled$'
    --flash-attn off: '^llama_\w+: flash_attn += disabled$'
    --n-gpu-layers $1: '^\w*load_tensors: offloaded (\d+)/\d+ layers to GPU'
    --cache-type-k $1: '^llama_\w+: .*size = .* K \((?!f16)(\w+)\):'
    --cache-type-v $1: '^llama_\w+: .*size = .* V \((?!f16)(\w+)\):'
    --model-draft $1: "load_model: loading draft model '([^']+)'"
    --mmproj $1: "load_model: (?:loaded|failed to load) multimodal model, '([^']+)'"
    --lora $1: "loading lora adapter from '([^']+)'"
