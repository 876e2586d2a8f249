"""Logs of failures that need a GPU, written here in the shapes that public reports show."""

SITE = "/opt/venv/lib/python3.12/site-packages"


def traceback(message, *places, prefix="", first="<module>"):
    lines = ["Traceback (most recent call last):"]
    for index, place in enumerate(["vllm/entrypoints/cli/main.py", *places]):
        function = "step" if index else first
        lines += [f'  File "{SITE}/{place}", line {10 + index}, in {function}', "    step()"]
        lines.append("    ^^^^^^")
    return [prefix + line for line in [*lines, *message.split("\n")]]


def logged(process, message, *places):
    prefix = f"({process}) ERROR 01-02 03:04:05 [core.py:7] "
    return traceback(message, *places, prefix=prefix, first="run_engine_core")


def launch(*failure):
    """A multi-process start, in which the server only says that its engine did not start."""
    server = "(APIServer pid=1) "
    return [
        f"{server}INFO 01-02 03:04:00 [utils.py:9] non-default args: {{'model_tag': 'org/big'}}",
        "(EngineCore pid=7) INFO 01-02 03:04:01 [core.py:9] Initializing a V1 LLM engine",
        "(EngineCore pid=7) WARNING 01-02 03:04:02 [gpu.py:9] Failed to import flashinfer",
        *failure,
        *traceback(
            "RuntimeError: Engine core initialization failed. See root cause above. "
            "Failed core proc(s): {}",
            "vllm/v1/engine/utils.py",
            prefix=server,
        ),
        "UserWarning: resource_tracker: There appear to be 1 leaked semaphore objects",
    ]


CORE, FIRST, SECOND = "EngineCore pid=7", "Worker_TP0 pid=8", "Worker_TP1 pid=9"
OUT_OF_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 896.00 MiB. GPU 1 has a total "
    "capacity of 21.98 GiB of which 310.44 MiB is free."
)
PEER_GONE = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:9"
NCCL = "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.cpp:77, "

# Each has its lines, its cause, and words that the culprit or the summary has.
LOGS = {
    "out_of_memory": (
        launch(
            *logged(SECOND, OUT_OF_MEMORY, "torch/utils/_device.py"),
            *logged(FIRST, PEER_GONE, "torch/distributed/distributed_c10d.py"),
            *logged(CORE, "Exception: WorkerProc initialization failed due to an exception"),
        ),
        "out_of_memory",
        "896.00 MiB",
    ),
    "no_room_for_the_cache": (
        launch(
            *logged(
                CORE,
                "ValueError: To serve at least one request with the models's max seq len "
                "(131072), (16.00 GiB KV cache is needed, which is larger than the available KV "
                "cache memory (4.51 GiB).",
            )
        ),
        "too_large",
        "4.51 GiB",
    ),
    "gpu_is_taken": (
        launch(
            *logged(
                CORE,
                "ValueError: Free memory on device (3.1/79.2 GiB) on startup is less than "
                "desired GPU memory utilization (0.9, 71.3 GiB).",
            )
        ),
        "out_of_memory",
        "3.1/79.2",
    ),
    "old_driver": (
        launch(
            *logged(
                CORE,
                "RuntimeError: The NVIDIA driver on your system is too old (found version 11040).",
                "torch/cuda/__init__.py",
            )
        ),
        "version_conflict",
        "NVIDIA driver",
    ),
    "no_driver": (
        traceback("ImportError: libcuda.so.1: cannot open shared object file: No such file"),
        "missing_library",
        "libcuda.so.1",
    ),
    "nccl_without_shared_memory": (
        launch(
            *logged(
                FIRST,
                f"{NCCL}unhandled system error, NCCL version 2.26.2\nncclSystemError: System call "
                "failed.\nLast error:\nError while creating shared memory segment "
                "/dev/shm/nccl-Ab12Cd (size 9637888)",
            )
        ),
        "out_of_memory",
        "/dev/shm",
    ),
    "nccl_without_a_reason": (
        launch(*logged(FIRST, "RuntimeError: NCCL error: unhandled system error")),
        "unknown",
        "NCCL",
    ),
    "nccl_after_another_rank": (
        [
            *traceback(OUT_OF_MEMORY, prefix="[rank1]: "),
            *traceback(
                f"{NCCL}remote process exited or there was a network error", prefix="[rank0]: "
            ),
            "W0102 03:04:05.678000 5 api.py:9] Sending process 8 closing signal SIGTERM",
            "E0102 03:04:05.978000 5 api.py:8] failed (exitcode: 1) local_rank: 1 (pid: 9)",
            *traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n===="),
        ],
        "out_of_memory",
        "GPU memory",
    ),
    "no_kernel_image": (
        launch(
            *logged(
                CORE,
                "RuntimeError: CUDA error: no kernel image is available for execution on the "
                "device",
            )
        ),
        "unsupported_feature",
        "compute capability",
    ),
    "allocation_then_crash": (
        [
            "load_tensors: loading model tensors, this can take a while...",
            "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 9000.00 MiB on device 0: "
            "cudaMalloc failed: out of memory",
            "start.sh: line 4:    17 Segmentation fault      (core dumped) llama-server -m m.gguf",
        ],
        "out_of_memory",
        "cudaMalloc",
    ),
    "bare_assertion": (
        launch(*logged(CORE, "AssertionError", "vllm/model_executor/parameter.py")),
        "unknown",
        "not enough",
    ),
    "silent_worker": (launch(), "unknown", "not enough"),
}
