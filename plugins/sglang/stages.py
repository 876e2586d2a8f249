"""Tells the limits of the method, such as the want of a real GPU, from SGLang's refusals."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import shutil
import traceback
from collections.abc import Iterator
from typing import Any

from archreg_worker.meta_tensors import limit_of_being_offline, limit_of_meta_tensors
from archreg_worker.patches import home_of, silence
from archreg_worker.pytorch.gpu_limits import device_limits
from archreg_worker.pytorch.gpu_tensors import redirection_to_meta
from archreg_worker.pytorch.gpu_torch import describe_gpu_to_libraries, is_torch_for_cuda
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage

_OF_THE_TOOLKIT = re.compile(r"\bnvcc\b|CUDA_HOME|CUDA installation|\bninja\b")

# Why this process can judge nothing, if that is so.
_obstacle = ""


def find(module: str, name: str = "") -> Any:
    """One of SGLang's modules, or a name in it."""
    found = home_of(name or "__name__", f"sglang.srt.{module}")
    return getattr(found, name) if name else found


def is_for_cpu() -> bool:
    return os.environ.get("SGLANG_USE_CPU_ENGINE") == "1"


def describe_gpu(rehearsal: Rehearsal) -> None:
    global _obstacle
    if is_for_cpu() or not is_torch_for_cuda():
        _obstacle = "archreg rehearses only SGLang's build for CUDA"
        return
    try:
        describe_gpu_to_libraries(rehearsal)
        cuda = importlib.import_module("torch.cuda")
        # SGLang only asks whether there are enough devices for the launch.
        silence(cuda, "device_count", 1 << 10)
        silence(cuda, "max_memory_allocated", 0)
    except NotJudgedError as error:
        _obstacle = str(error)
        return
    # A host with no GPU stands for one that has it, and so has the toolkit that SGLang looks for.
    if not os.path.exists("/dev/nvidiactl") and not shutil.which("nvcc"):
        os.environ.setdefault("CUDA_HOME", rehearsal.scratch)


def _want_of_toolkit(message: str) -> str:
    is_about_it = _OF_THE_TOOLKIT.search(message)
    return "it compiles kernels as it starts, with CUDA's toolkit" if is_about_it else ""


def _is_for_want_of_architectures(error: Exception) -> bool:
    """SGLang indexes that list unchecked, and its TypeError names nothing."""
    line = traceback.extract_tb(error.__traceback__)[-1].line or ""
    return isinstance(error, TypeError) and "NoneType" in str(error) and "architectures" in line


@contextlib.contextmanager
def method_limits() -> Iterator[None]:
    if _obstacle:
        raise NotJudgedError(_obstacle)
    with device_limits(_want_of_toolkit):
        try:
            yield
        except Exception as error:
            if _is_for_want_of_architectures(error):
                raise ValueError('The config has no "architectures".') from error
            limit = limit_of_meta_tensors(error) or limit_of_being_offline(error)
            if limit is None or limit is error:
                raise
            raise limit from error


@contextlib.contextmanager
def stage(rehearsal: Rehearsal, name: Stage) -> Iterator[None]:
    with rehearsal.stage(name), method_limits(), redirection_to_meta():
        yield
