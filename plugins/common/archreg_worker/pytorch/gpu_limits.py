"""Tells the want of a real GPU from an engine's refusal of a model."""

from __future__ import annotations

import contextlib
import linecache
import re
import traceback
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import NoReturn

from ..evidence import chain_of
from ..rehearsal import NeedsDeviceError, NotJudgedError

_FROM_THE_DRIVER = re.compile(
    r"no CUDA-capable device|CUDA_ERROR_|CUDA error\b|CUDA driver|NVIDIA driver|No CUDA GPUs|"
    r"NVML|libcuda\.so|libnvidia-|\bcu(da)?[A-Z][a-z]+[A-Z]\w+|\bcuInit\b"
)
# Tensors are on the meta device, so code that insists on their place fails for that alone.
_TEST_OF_PLACE = re.compile(r"^\s*(assert|if|elif)\b.*(\.is_cuda\b(?!\()|device\.type\b)", re.M)

# Each time that the device was asked for, whether or not the engine went on without it.
_unmet: list[str] = []


class _NotDescribedError(NeedsDeviceError, AttributeError):
    """Code that can do without an attribute may still do so."""


class Description(SimpleNamespace):
    """Answers for a device as far as it was described."""

    def __getattr__(self, name: str) -> NoReturn:
        raise _NotDescribedError(f"the engine asks the GPU for its {name}")


def needs_device(*_: object, **__: object) -> NoReturn:
    """Stands in for any function that only a device can carry out."""
    _unmet.append("the engine runs something on the GPU at this point")
    raise NeedsDeviceError(_unmet[-1])


def _tests_a_place(error: BaseException) -> bool:
    """Whether the statement that raised, or the condition just above it, is such a test."""
    for frame, line in list(traceback.walk_tb(error.__traceback__))[-1:]:
        above, own = (linecache.getline(frame.f_code.co_filename, line - up) for up in (1, 0))
        return bool(_TEST_OF_PLACE.search(above + own if "raise " in own else own))
    return False


def _reason_behind(error: Exception, own_reason: Callable[[str], str]) -> str:
    for each in chain_of(error):
        if isinstance(each, NeedsDeviceError):
            return str(each)
        if _FROM_THE_DRIVER.search(str(each)):
            return f"it needs a real GPU: {str(each).strip().splitlines()[0][:200]}"
        if _tests_a_place(each):
            return "the engine checks that a tensor is on the GPU"
        if reason := own_reason(str(each)):
            return reason
    return ""


@contextlib.contextmanager
def device_limits(own_reason: Callable[[str], str]) -> Iterator[None]:
    """An error after an unmet request is in doubt too, since it may have changed the path.

    `own_reason` says why a message of this engine's may come from the want of a GPU, if it may.
    """
    _unmet.clear()
    try:
        yield
    except NotJudgedError:
        raise
    except Exception as error:
        if reason := _reason_behind(error, own_reason) or next(iter(_unmet), ""):
            raise NeedsDeviceError(reason) from error
        raise
