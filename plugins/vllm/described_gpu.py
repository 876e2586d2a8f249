"""Describes a GPU to a CUDA build of vLLM, whose own checks then judge. GPU.md says how."""

from __future__ import annotations

import contextlib
import importlib
import importlib.metadata
import inspect
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from archreg_worker.patches import assign, derive, home_of, import_patched, silence
from archreg_worker.pytorch.gpu_limits import device_limits
from archreg_worker.pytorch.gpu_tensors import redirection_to_meta
from archreg_worker.pytorch.gpu_torch import (
    check_kernels_exist,
    describe_gpu_to_libraries,
    is_torch_for_cuda,
)
from archreg_worker.rehearsal import NotJudgedError, Rehearsal
from archreg_worker.sources import source_of

from . import internals, versions

# vLLM turns these kernels off where it finds no nvcc, as on most hosts that have no GPU.
_COMPILED_ON_THE_SPOT = re.compile("flashinfer|deep_?gemm", re.IGNORECASE)
_UNAVAILABLE = re.compile(r"not (support|available|installed|valid)|requires|No valid")
_OF_ANOTHER_GPU = re.compile(r"\w+: \[[^\]]*compute capability not supported[^\]]*\]")

# The platform that asks PyTorch about the device, and lets ranks meet without NCCL.
_MEANS = ("class NonNvmlCudaPlatform", "dist_backend")

# What is assumed of the GPU's host, for the versions that ask.
_OF_THE_HOST = {
    # vLLM would try to reach the server from which a real start may fetch kernels.
    "has_nvidia_artifactory": True,
    # Older versions hold the swap space of all ranks against the main memory.
    "get_cpu_memory": 1 << 50,
}

# Why this process can judge nothing, if that is so.
_obstacle = ""
# How many GPUs there are. None stands for as many as a launch asks for.
_count: int | None = None


def _want_of_nvcc(message: str) -> str:
    if not _UNAVAILABLE.search(message):
        return ""
    if not _COMPILED_ON_THE_SPOT.search(_OF_ANOTHER_GPU.sub("", message)) or versions.has_nvcc():
        return ""
    return "it may need FlashInfer or DeepGEMM, which vLLM turns off on a host without nvcc"


def _is_cuda_build() -> bool:
    if not source_of("vllm", "platforms/cuda.py") or os.environ.get("VLLM_TARGET_DEVICE") == "cpu":
        return False
    if not is_torch_for_cuda():
        return False
    try:
        # A build for another device may sit on a PyTorch for CUDA, and says so in its version.
        return not re.search("cpu|tpu|empty", importlib.metadata.version("vllm"))
    except importlib.metadata.PackageNotFoundError:
        return False  # vLLM's own search for CUDA needs this distribution too.


def __getattr__(name: str) -> Any:
    """vLLM imports its platform by name, at a moment of its own choice."""
    if name != "DescribedPlatform":
        raise AttributeError(name)
    plain = home_of("Platform", "vllm.platforms.interface").Platform
    members = {
        "dist_backend": "gloo",
        "is_fully_connected": staticmethod(lambda _: True),
        "get_device_communicator_cls": plain.get_device_communicator_cls,
    }
    base = home_of("NonNvmlCudaPlatform", "vllm.platforms.cuda").NonNvmlCudaPlatform
    # Its cache would outlast a fork's change of GPU, and hide which modules ask.
    uncached = inspect.unwrap(base.get_device_capability.__func__)
    assign(base, "get_device_capability", classmethod(uncached))
    # vLLM only asks whether there are enough devices for the launch.
    counter = "_cuda_device_count_stateless"
    silence(internals.home_of(counter), counter, _count or 1 << 16)
    # Only newer versions ask whether the GPU's memory is encrypted.
    platform = globals()[name] = derive(
        base, members, __module__=__name__, is_confidential_compute=staticmethod(lambda: False)
    )
    return platform


def _offer_platform(platforms: Any) -> None:
    table = home_of("builtin_platform_plugins", platforms.__name__).builtin_platform_plugins
    assign(table, "cuda", lambda: f"{__name__}.DescribedPlatform")


def describe_gpu(rehearsal: Rehearsal) -> None:
    """Call this before vLLM is imported. It does nothing unless that is a CUDA build."""
    global _count, _obstacle
    if not _is_cuda_build():
        return
    source = source_of("vllm", "platforms/cuda.py")
    if not all(each in source for each in _MEANS):
        _obstacle = "archreg cannot describe a GPU to this version of vLLM"
        return
    try:
        _count = rehearsal.count_gpus()
        describe_gpu_to_libraries(rehearsal)
        # Some versions choose their platform while `import vllm` is still running.
        import_patched("vllm.platforms", _offer_platform)
    except NotJudgedError as error:
        _obstacle = str(error)


def _platform() -> Any:
    return getattr(sys.modules.get("vllm.platforms"), "current_platform", None)


def _is_described() -> bool:
    return type(_platform()).__module__ == __name__


def check_count(rehearsal: Rehearsal, options: Any, parallel: Any) -> None:
    """vLLM's config counts GPUs for one replica of its default executor. Workers find the rest.

    Older versions turn to Ray unasked, which starts them only if a cluster has the GPUs.
    """
    if _count is None or not _is_described():
        return
    placers = {options.distributed_executor_backend, parallel.data_parallel_backend}
    if rehearsal.devices is None:
        placers.add(parallel.distributed_executor_backend)
    if placer := next(iter(placers & {"ray", "external_launcher"}), None):
        if parallel.world_size_across_dp > _count:
            reason = f"its ranks need the GPUs of other hosts, which only {placer} knows"
            rehearsal.leave_unjudged("config", reason)
        return
    replica, replicas = versions.ranks_on_this_host(parallel)
    if replica * replicas > _count:
        flag = "--tensor-parallel-size" if replica > _count else "--data-parallel-size"
        raise ValueError(
            f"With this {flag}, {replica * replicas} ranks need a GPU each on a host with {_count}"
        )


def adapt_config(vllm_config: Any) -> None:
    """Does what vLLM's GPU worker does between the config and the model."""
    if not _is_described():
        return
    if not importlib.import_module("vllm.triton_utils").HAS_TRITON:
        worker = importlib.import_module("vllm.v1.worker.gpu_worker").Worker
        getattr(worker, "_validate_triton", id)(None)
    check_kernels_exist()
    versions.check_dtype(vllm_config.model_config.dtype)
    assign(vllm_config.device_config, "device", importlib.import_module("torch").device("meta"))


@contextlib.contextmanager
def without_device(redirects: bool = True) -> Iterator[None]:
    """Goes around the body of a stage, so that the want of a GPU never counts as a refusal."""
    if _obstacle:
        raise NotJudgedError(_obstacle)
    if not _is_described():
        if _platform() is not None and not _platform().is_cpu():
            raise NotJudgedError("archreg rehearses only vLLM's builds for CPU and CUDA")
        yield
        return
    with contextlib.ExitStack() as answers:
        for name, answer in _OF_THE_HOST.items():
            if home := internals.home_or_none(name):
                answers.enter_context(silence(home, name, answer))
        redirection = redirection_to_meta() if redirects else contextlib.nullcontext()
        with device_limits(_want_of_nvcc), redirection:
            yield
