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

from archreg_worker.meta_tensors import is_verdict_of, limit_of_being_offline, limit_of_meta_tensors
from archreg_worker.patches import home_of, silence
from archreg_worker.pytorch.gpu_limits import device_limits
from archreg_worker.pytorch.gpu_tensors import redirection_to_meta
from archreg_worker.pytorch.gpu_torch import describe_gpu_to_libraries, is_torch_for_cuda
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage, own_trouble_behind

from .blame import ArgumentError

_OF_THE_TOOLKIT = re.compile(r"\bnvcc\b|CUDA_HOME|CUDA installation|\bninja\b")
_ANY_NUMBER_OF_GPUS = 1 << 10
_PLAIN_LOADERS = ("DefaultModelLoader", "ModelOptModelLoader", "DummyModelLoader")
_PLAIN_FORMATS = ("auto", "safetensors", "mistral", "pt", "dummy")

# Why this process can judge nothing, if that is so.
_obstacle = ""


def find(module: str, name: str = "") -> Any:
    """One of SGLang's modules, or a name in it."""
    found = home_of(name or "__name__", f"sglang.srt.{module}")
    return getattr(found, name) if name else found


def loader_steps() -> Any:
    return find("model_executor.model_runner_components.load_model_utils")


def plain_loader(load_config: Any, model_config: Any) -> Any:
    loader = find("model_loader.loader", "get_model_loader")(load_config, model_config)
    name = getattr(load_config.load_format, "value", "")
    if type(loader).__name__ not in _PLAIN_LOADERS or name not in _PLAIN_FORMATS:
        raise NotJudgedError(f"{type(loader).__name__} loads in a way of its own")
    return loader


def is_for_cpu() -> bool:
    return os.environ.get("SGLANG_USE_CPU_ENGINE") == "1"


def describe_gpu(rehearsal: Rehearsal) -> None:
    global _obstacle
    if is_for_cpu() or not is_torch_for_cuda():
        _obstacle = "archreg rehearses only SGLang's build for CUDA"
        return
    try:
        count = rehearsal.count_gpus()
        describe_gpu_to_libraries(rehearsal)
        cuda = importlib.import_module("torch.cuda")
        silence(cuda, "device_count", _ANY_NUMBER_OF_GPUS if count is None else count)
        silence(cuda, "max_memory_allocated", 0)
    except NotJudgedError as error:
        _obstacle = str(error)
        return
    # A host with no GPU stands for one that has it, and so has the toolkit that SGLang looks for.
    if not os.path.exists("/dev/nvidiactl") and not shutil.which("nvcc"):
        os.environ.setdefault("CUDA_HOME", rehearsal.scratch)


def _want_of_cuda(message: str) -> str:
    if "cuBLASLt error" in message:
        return "a library of kernels needs a real GPU to set itself up"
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
    with device_limits(_want_of_cuda):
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
def without_kernels(step: str, keeps_refusals: bool = False) -> Iterator[None]:
    """For code that goes on past kernels that did not run, and may stumble over their results."""
    try:
        with method_limits():
            yield
    except Exception as error:
        is_refusal = keeps_refusals and is_verdict_of("sglang", error)
        is_refusal |= isinstance(error, ArgumentError)
        if is_refusal or isinstance(error, NotJudgedError) or own_trouble_behind(error):
            raise
        text = str(error).strip().partition("\n")[0][:200]
        reason = f"{step} fails on the simulated GPU ({type(error).__name__}: {text})"
        raise NotJudgedError(reason) from error


@contextlib.contextmanager
def stage(rehearsal: Rehearsal, name: Stage) -> Iterator[None]:
    with rehearsal.stage(name), method_limits(), redirection_to_meta():
        yield
