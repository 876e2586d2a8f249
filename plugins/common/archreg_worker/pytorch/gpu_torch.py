"""Makes PyTorch and the kernel libraries tell of a GPU that is not there."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import importlib
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ..gpus import Gpu, present_gpu
from ..patches import assign, home_of, replace, silence
from ..rehearsal import NeedsDeviceError, NotJudgedError, Rehearsal
from ..sources import source_of
from .gpu_limits import Description, needs_device
from .gpu_tensors import redirect_default_device

_DRIVER = Path(__file__).with_name("libgpu_driver.so")
# KiB of shared memory that one block may ask for, by compute capability. Later GPUs have 99.
_SHARED_MEMORY = {(7, 0): 96, (7, 5): 64, (8, 0): 163, (8, 7): 163, (9, 0): 227}
# A description does not give these figures, which only tune kernels. They are an H100's.
_MULTIPROCESSORS = 132
_CACHE_BYTES = 50 << 20
_GIGABYTES_A_SECOND = 3350.0
_TERAOPS = 989.0


def _giving(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def _model_name(gpu: Gpu) -> str:
    """Engines choose smaller batches for an A100 by its name. No other large GPU is 8.0."""
    is_unnamed = gpu.name.lower().startswith("cuda:")
    return "A100" if is_unnamed and gpu.capability == (8, 0) else gpu.name


def _properties(gpu: Gpu) -> Description:
    major, minor = gpu.capability
    shared = _SHARED_MEMORY.get(gpu.capability, 227 if major in (10, 11) else 99) << 10
    return Description(
        name=_model_name(gpu),
        major=major,
        minor=minor,
        total_memory=gpu.memory_bytes,
        multi_processor_count=_MULTIPROCESSORS,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=shared,
        shared_memory_per_multiprocessor=shared + 1024,
        warp_size=32,
        is_integrated=0,
    )


def _idle(base: Any) -> Any:
    """Layers make streams and events as they are built, and use them only to compute."""
    waits = ("record", "wait", "wait_event", "wait_stream", "synchronize")
    members = {name: _giving(None) for name in ("__init__", *waits)}
    members["__new__"] = lambda cls, *_, **__: base.__new__(cls, device="cpu")
    members["__getattr__"] = Description.__getattr__
    return type(base.__name__, (base,), members)


def _telling(answer: Callable[[Gpu], object]) -> Callable[..., Any]:
    """A fork may be told of another GPU than the import was."""
    return lambda *_, **__: answer(present_gpu())


def _free_and_total(gpu: Gpu) -> tuple[int, int]:
    return gpu.memory_bytes, gpu.memory_bytes


def _describe_to_torch() -> None:
    torch: Any = importlib.import_module("torch")
    nowhere = contextlib.nullcontext()
    stream = _idle(torch.Stream)
    common = {
        "is_available": True,
        "device_count": 1,
        "current_stream": stream(),
        **dict.fromkeys(("synchronize", "empty_cache", "set_stream")),
    }
    of_cuda = {
        "current_device": 0,
        "set_device": None,
        "stream": nowhere,
        "default_stream": stream(),
        "is_current_stream_capturing": False,
    }
    of_accelerator = {
        "current_device_index": 0,
        "set_device_index": None,
        "device_index": nowhere,
    }
    # An engine cannot ask what its PyTorch lacks. Whatever else would use the device comes through
    # _lazy_init first, from C++ too, so an answer that is not given leaves the stage not judged.
    replace(torch.cuda, "_lazy_init", needs_device)
    for module, answers in ((torch.cuda, of_cuda), (torch.accelerator, of_accelerator)):
        for name, answer in {**common, **answers}.items():
            silence(module, name, answer, optional=True)
    for module, name, about_gpu in (
        (torch.cuda, "get_device_properties", _properties),
        (torch.cuda, "get_device_capability", lambda gpu: gpu.capability),
        (torch.cuda, "get_device_name", _model_name),
        (torch.cuda, "mem_get_info", _free_and_total),
        (torch.accelerator, "get_memory_info", _free_and_total),
    ):
        replace(module, name, _telling(about_gpu), optional=True)
    assign(torch.cuda, "Stream", stream)
    assign(torch.cuda, "Event", _idle(torch.Event))


def check_kernels_exist() -> None:
    """PyTorch only warns that it was not compiled for a GPU. Its first kernel then fails."""
    cuda: Any = importlib.import_module("torch.cuda")
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always")
        cuda._check_cubins()
    if not doubts:
        return
    message = str(doubts[0].message).strip()
    # The driver can compile PyTorch's PTX for a later GPU, but never for an earlier one.
    major, minor = cuda.get_device_capability()
    if all(int(re.sub(r"\D", "", each)) > major * 10 + minor for each in cuda.get_arch_list()):
        raise RuntimeError(message)
    raise NeedsDeviceError("this PyTorch has no kernels that were compiled for the GPU")


class _TritonDriver:
    """Triton's own driver compiles C against the real libcuda before it answers anything."""

    def __init__(self) -> None:
        target_class = home_of("GPUTarget", "triton.backends.compiler").GPUTarget

        def figures(gpu: Gpu) -> dict[str, int]:
            properties = _properties(gpu)
            return {
                "max_shared_mem": properties.shared_memory_per_block_optin,
                "multiprocessor_count": properties.multi_processor_count,
                "warpSize": properties.warp_size,
            }

        def target(gpu: Gpu) -> Any:
            major, minor = gpu.capability
            return target_class("cuda", major * 10 + minor, _properties(gpu).warp_size)

        self.utils = Description(get_device_properties=_telling(figures))
        self.get_current_target = _telling(target)
        self.get_current_device = _giving(0)
        self.get_benchmarker = _giving(needs_device)

    def __getattr__(self, _: str) -> Callable[..., NoReturn]:
        return needs_device


def _describe_to_triton() -> None:
    try:
        runtime: Any = importlib.import_module("triton.runtime")
    except ImportError:
        return  # An engine says for itself what it cannot do without Triton.
    runtime.driver.set_active(_TritonDriver())


def _humming_device(gpu: Gpu) -> Description:
    properties = _properties(gpu)
    return Description(
        index=0,
        name=gpu.name,
        is_ppu=False,
        sm_major=properties.major,
        sm_minor=properties.minor,
        sm_version=properties.major * 10 + properties.minor,
        sm_count=properties.multi_processor_count,
        default_smem_size=properties.shared_memory_per_block,
        l2_cache_size=_CACHE_BYTES,
        memory_bandwidth_gbps=_GIGABYTES_A_SECOND,
        tensorcore_tops=collections.defaultdict(lambda: _TERAOPS, float16=_TERAOPS),
        max_smem_size=properties.shared_memory_per_block_optin,
    )


def _describe_to_humming() -> None:
    """These kernels for quantised layers ask the driver through an extension of their own.

    It has no target to check: an extension of another name would find no GPU, and say so.
    """
    extension = sys.modules["humming._device_info"] = ModuleType("humming._device_info")
    vars(extension)["_DeviceInfo"] = _telling(_humming_device)


def is_torch_for_cuda() -> bool:
    return bool(re.search(r"^cuda\b.*= *['\"]\d", source_of("torch", "version.py"), re.MULTILINE))


def describe_gpu_to_libraries(rehearsal: Rehearsal) -> None:
    """Call this before anything imports PyTorch."""
    try:
        ctypes.CDLL(str(_DRIVER), os.RTLD_GLOBAL)
    except OSError as error:
        reason = f"archreg's stand-in for the GPU driver does not load ({error})"
        raise NotJudgedError(reason) from error
    rehearsal.count_gpus()
    # This hides the host's GPUs from whatever opens the real driver by its path.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    _describe_to_torch()
    _describe_to_triton()
    _describe_to_humming()
    redirect_default_device()
