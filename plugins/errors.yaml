# Errors that any launch can meet, whatever its engine. `run` and `explain` ask the engines' own
# tables first. The first row that matches decides.

- match: '^(?:KeyboardInterrupt|SystemExit|GeneratorExit|(?:asyncio\.exceptions\.)?CancelledError)\b'
  cause: harmless

# archreg's own drop-ins have already found the cause.
- match: 'InspectionError: \S+ could not be inspected \((\w+)\)\.[\s\S]*?Cause: (.*) Fix: (.*)'
  cause: $1
  summary: $2
  remedy: $3

# Memory.
- match: '(?:CUDA|HIP|XPU|MPS backend) (?:error: )?out of memory\.?(?: Tried to allocate [\d.]+ \w+)?|cudaMalloc failed: out of memory|Cuda failure (?:\d+ )?''out of memory''|CUBLAS_STATUS_ALLOC_FAILED|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|ErrorOutOfDeviceMemory'
  cause: out_of_memory
  culprit: GPU memory
  summary: 'The GPU ran out of memory: $&'
  remedy: Free the GPU, or use a shorter context, a smaller batch, more devices or a quantised model.
- match: '(?:Error while creating shared memory segment|failed to extend) (/dev/shm)|(?:unable to write to file </torch_|/dev/shm).*No space left|[Ii]nsufficient (?:shared memory|space in /dev/shm)'
  cause: out_of_memory
  culprit: /dev/shm
  summary: There is not enough shared memory in /dev/shm.
  remedy: Enlarge it, with docker's --shm-size or --ipc=host, or an emptyDir whose medium is Memory.
- match: 'Out of memory: Kill|out of memory: Kill|OOMKilled(?!"?:? *false)|(?<![/\w-])oom[-_]kill(?!\S*/)|killed by the OOM killer'
  cause: out_of_memory
  summary: The kernel killed it for lack of memory.
  remedy: Raise the memory limit of the container or cgroup, or free memory.
- match: '^.*(?:MemoryError|std::bad_alloc|[Cc]an(?:''t|not) allocate memory(?! in static TLS)|[Oo]ut of memory|[Ii]nsufficient memory|not enough memory|memory allocation of \d+ bytes failed|(?:[Ff]ailed|[Uu]nable) to alloc|(?:alloc|allocation|mmap)(?:\(\))? failed).*'
  cause: out_of_memory
  summary: 'An allocation failed: $&'
  remedy: Free memory or raise the limit on it, or use a shorter context, a smaller batch or a smaller model.

# GPUs.
- match: 'driver on your system is too old(?: \(found version \d+\))?|CUDA driver version is insufficient for CUDA runtime version|unsupported display driver / cuda driver combination|compiled with an unsupported toolchain|forward compatibility was attempted on non supported HW|unsatisfied condition: cuda>=[\d.]+'
  cause: version_conflict
  culprit: NVIDIA driver
  summary: 'The NVIDIA driver does not fit this build''s CUDA: $&.'
  remedy: Update the driver, or install a build for the CUDA version that nvidia-smi shows.
- match: 'Driver/library version mismatch'
  cause: version_conflict
  culprit: NVIDIA driver
  summary: The NVIDIA kernel module and its libraries are of different versions.
  remedy: Reboot, or load the module again, so that the updated driver is in use.
- match: '^(?!ggml_cuda_init).*?(Found no NVIDIA driver|No (?:CUDA|HIP) GPUs are available|no CUDA-capable device is detected|Torch not compiled with CUDA enabled|invalid device ordinal)'
  cause: no_device
  summary: 'The GPU that it asks for is not to be had: $1.'
  remedy: Start it with GPU access, check CUDA_VISIBLE_DEVICES, or use a build for this host.
- match: 'no kernel image is available for execution on the device'
  cause: unsupported_feature
  culprit: compute capability
  summary: This build has no kernels for this GPU's compute capability.
  remedy: Use a build that was compiled for this GPU.
- match: 'Duplicate GPU detected ?: rank \d+ and rank \d+ both on CUDA device \w+'
  cause: invalid_argument
  summary: 'Two ranks were given one GPU: $&.'
  remedy: Start no more ranks than there are GPUs, and check CUDA_VISIBLE_DEVICES.
- match: 'Bootstrap : no socket interface found'
  cause: environment
  culprit: NCCL_SOCKET_IFNAME
  summary: NCCL finds no network interface that it may use.
  remedy: Set NCCL_SOCKET_IFNAME to an interface that this host has, or unset it.
- match: 'Unable to find address for: (\S+)'
  cause: environment
  culprit: GLOO_SOCKET_IFNAME
  summary: Gloo finds no address for $1.
  remedy: Set GLOO_SOCKET_IFNAME to an interface that this host has, or unset it.

# Addresses.
- match: '^(?=.*[Aa]ddress already in use).*bind on address \(''([^'']*)'', (\d+)'
  cause: address_in_use
  culprit: $1:$2
  summary: It cannot listen on $1:$2, which is in use.
  remedy: &other_port Choose another port, or stop the process that holds this one.
- match: '^(?=.*(?:[Aa]ddress (?:is )?(?:already )?in use|EADDRINUSE|[Pp]ort \d* ?(?:is )?(?:already )?in use)).*?(?:([\d.]+|localhost|\]):(\d{2,5})(?![\d\]:])|([Pp]ort):? (\d{2,5})\b)'
  cause: address_in_use
  culprit: port $2$4
  summary: It cannot listen on port $2$4, which is in use.
  remedy: *other_port
- match: '[Aa]ddress (?:is )?(?:already )?in use|EADDRINUSE|[Pp]ort (?:is )?(?:already )?in use'
  cause: address_in_use
  summary: It cannot listen, because its address is in use.
  remedy: *other_port
- match: 'Cannot assign requested address|could not bind on any address'
  within: ' in (?:\w*server_socket|create_server|server_bind)$'
  cause: invalid_argument
  culprit: --host
  summary: It cannot listen, because the address is not one of this host's.
  remedy: Give an address of this host, or 0.0.0.0.

# Arguments.
- match: '(?:error: unrecognized arguments?:|(?:unrecognized|unknown|invalid) (?:option|flag|argument):?|No such option:?) [''"`]?(-[\w-]+)'
  cause: invalid_argument
  culprit: $1
- match: 'error: the following arguments are required: ([^\s,]+)'
  cause: invalid_argument
  culprit: $1
  remedy: Add $1.

# The loader. `run` does not take these rows' word: it looks at the files.
- match: '(?<!\S)(\S+\.so[\d.]*): cannot open shared object file'
  cause: missing_library
  culprit: $1
  summary: The loader cannot find $1.
  remedy: Install $1, or add its folder to LD_LIBRARY_PATH. On that host, 'archreg run' says who needs it.
- match: '(?<!\S)(\S+): version `(\S+)'' not found \(required by ([^)]+)\)'
  cause: symbol_version
  culprit: $1
  summary: $3 needs symbol version $2, but $1 does not offer it.
  remedy: Use a build of $1 that offers $2, or rebuild $3 against this one.
- match: '(?<!\S)(\S+): undefined symbol: (\w+)'
  cause: missing_symbol
  culprit: $2
  summary: $1 needs the symbol $2, which none of its libraries defines.
  remedy: Install the library versions that $1 was built against, or rebuild it against those that are there.
- match: '(?<!\S)(\S+): (invalid ELF header|file too short|wrong ELF class|cannot execute binary file|[Ee]xec format error)'
  cause: invalid_binary
  culprit: $1
  summary: '$1 cannot be loaded: $2.'
  remedy: Replace it with a complete build for this host's CPU.

# Python's packages.
- match: '(?<!\S)(\S+?)[<>=!][^\s]* is required for a normal functioning of this module, but found (\S+?)\.?$'
  cause: version_conflict
  culprit: $1
  remedy: Install a version of $1 in that range.
- match: 'PyTorch and (\w+) were compiled with different CUDA|operator (\w+)::\w+ does not exist'
  cause: version_conflict
  culprit: $1$2
  remedy: Install the $1$2 that was built for this torch, from the same index as torch.
- match: 'numpy\.dtype size changed|compiled using NumPy 1\.x cannot be run'
  cause: version_conflict
  culprit: numpy
  remedy: Update the package that was built for another numpy, or install the numpy that it wants.
- match: "from '(\\w+)' \\(((?!\\S*(?:-packages|/lib/python3))\\S+/\\1\\.py)\\)"
  within: '-packages/'
  cause: shadowed_module
  culprit: $2
  summary: An installed package imports $1, and gets $2.
  remedy: Rename $2, or take its folder off the Python path.
- match: "consider renaming '([^']+)' since it has the same name"
  cause: shadowed_module
  culprit: $1
  remedy: Rename $1.
- match: 'FATAL FIPS SELFTEST FAILURE'
  cause: fips_blocked
  summary: A copy of OpenSSL that some package brings fails its self-test under this host's FIPS policy.
  remedy: Find the package that bundles libcrypto, and use a build of it that links the system's.

# A model that is not where it was said to be.
- match: "Repo id must (?:be in the form|use alphanumeric)[^\\n]*: '([^']+)'|Incorrect path_or_model_id: '([^']+)'|(?<!\\S)(\\S+) is not a local folder and is not a valid model identifier|Can't load the configuration of '([^']+)'"
  cause: missing_file
  culprit: $1$2$3$4
  summary: There is no model at $1$2$3$4, on disk or under that name on the hub.
  remedy: Correct the model's path or name. A private model needs HF_TOKEN.
- match: 'Cannot access gated repo|trying to access a gated repo'
  cause: missing_file
  summary: The model is gated, and this launch may not read it.
  remedy: Accept the model's terms on its page, and set HF_TOKEN.
- match: "couldn't find (?:them|it) in the cached files|[Cc]annot find (?:the requested files in the (?:disk|local) cache|an appropriate cached snapshot)"
  cause: missing_file
  summary: The model is not in the hub cache, and the hub was not reached.
  remedy: Download the model first, correct its name, or let the launch go online.

- match: '^(?:OSError: \[Errno 22\]|RuntimeError: PytorchStreamReader failed reading zip archive|EOFError|\w*\.?UnpicklingError: (?:pickle data was truncated|[\s\S]*Unsupported operand (?:60|118)\b|[^\n]*invalid load key, ''[v<]''))'
  within: '/torch/serialization\.py in \w+\n'
  cause: incomplete_model
  summary: A PyTorch checkpoint is cut short, or is only a pointer or a web page.

# Files.
- match: 'Failed to find C compiler|No working C\+\+ compiler found|Could not find nvcc|fatal error: Python\.h: No such file'
  cause: missing_file
  summary: 'It compiles kernels as it starts, and lacks a tool for that: $&.'
  remedy: Install the compiler and Python's headers where it runs.
- match: 'No space left on device|Disk quota exceeded'
  cause: environment
  summary: A file system that it writes to is full.
  remedy: Free space, or move its cache and temporary folders.
- match: 'Too many open files'
  cause: environment
  culprit: ulimit -n
  summary: It has reached the limit on open files.
  remedy: Raise 'ulimit -n'.
- match: "Read-only file system: '([^']+)'"
  cause: environment
  culprit: $1
  summary: It has to write $1, which is on a read-only file system.
  remedy: Mount a writable volume there, or move its cache folder.
- match: "(No such file or directory|Permission denied|(?:Is|Not) a directory)(?: \\(os error \\d+\\))?: ['\"]?([^'\"\\n]+)"
  cause: missing_file
  culprit: $2
  summary: 'It needs $2: $1.'
- match: "(?<![^\\s'\":])(?=[^\\s'\":/.]*+[/.])([^\\s'\":]++)['\"]?(?: for reading)?:? \\(?(?:\\[Errno \\d+\\] )?(No such file or directory|Permission denied)"
  cause: missing_file
  culprit: $1
  summary: 'It needs $1: $2.'
- match: ': (?:exec: )?([^\s:]+): (?:command )?not found$'
  cause: missing_file
  culprit: $1
  summary: The program $1 is not on PATH.
  remedy: Install it, or correct its name or PATH.
- match: '^FileNotFoundError: (.*)'
  cause: missing_file
  summary: 'A file that it needs is absent: $1'

# Deaths, as shells, runtimes and launchers report them.
- match: 'Illegal instruction|SIGILL|status=4/ILL|(?:exit code|exitcode|with code):? (?:-4|132)\b'
  cause: illegal_instruction
  summary: A process met an instruction that this CPU lacks.
  remedy: Use a build for this CPU. Under 'archreg run', the library and the instruction are named.
- match: 'Segmentation fault|[Ss]egfault|Bus error|Floating point exception|(?:^|error: )Aborted(?: +\(core dumped\)|$)|: +\d+ Aborted|SIG(?:SEGV|ABRT|BUS|FPE)|status=\d+/(?:SEGV|ABRT|BUS)|(?:exit code|exitcode|with code):? (?:-6|-7|-11|134|135|139)\b'
  cause: crash
  summary: 'A process crashed ($&), and the output does not show where.'
  remedy: Start it with 'archreg run', which takes the stack and names the library.
- match: '(?:^|\d )Killed\b|(?:signal|with|by|\()\W*(?:Signals\.)?SIGKILL|status=9/KILL|(?:exit code|exitcode|with code):? (?:-9|137)\b'
  cause: killed
  summary: A process was killed by SIGKILL, and the output does not show by whom.
  remedy: Look in the kernel's log and the container's status for a lack of memory, or for a watchdog.

# What others say after one process has failed.
- match: '^(?:[\w.]+\.)?(?:CalledProcessError|ChildFailedError|ProcessExitedException|ProcessRaisedException|BrokenProcessPool|BrokenPipeError|ConnectionResetError|ConnectionRefusedError|BrokenBarrierError|Dist(?:Network|Store)Error|RayActorError|ActorDiedError|TimeoutError|Empty)\b|^EOFError$'
  cause: consequence
- match: 'Connection (?:closed|reset) by peer|remote process exited|[Ww]atchdog caught collective operation timeout|Timed out waiting|Main process exited|Failed with result|Failed to start \S+\.service|^terminate called without an active exception'
  cause: consequence
- match: '(?i)\b(?:worker|child|subprocess|process|rank|server|engine)s?\b[^\n:]{0,40}\b(?:died|dead|exited|terminated|crashed|was killed|failed)\b(?![^\n]*: \w)(?! to (?!start|init))|see (?:the )?(?:root cause|stack trace|logs?|errors?|traceback)[\w ]* above|see above'
  cause: consequence
- match: '^.*(?:NCCL error|nccl(?:System|Internal|UnhandledCuda)Error).*'
  cause: unknown
  summary: 'NCCL failed, and the output does not say why: $&'
  remedy: Start it again with NCCL_DEBUG=WARN, which prints the reason.
