"""Reads a skeleton's pickled checkpoint with PyTorch's restricted loader, which runs no code.

The file has holes for its storages. The loader gets storages on the meta device in their place,
after the checks that reading each would have made.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from typing import IO, Any

from .patches import replace, wrap
from .rehearsal import NotJudgedError

# model/torch_file.hpp has these too.
_RECORD_MARK, _END_MARK = b"PK\3\4", b"PK\5\6"
_COUNT_SIZE = 8
_FIRST_SAFE_VERSION = (2, 6)
_FORBIDDEN = re.compile(r"GLOBAL (\S+)")


def load_without_values(
    load: Callable[..., Any], file: IO[bytes], weights_only: bool | None, pickle_module: object
) -> Any:
    """`load` is the real torch.load. The last two are as the engine gave them to it."""
    torch: Any = importlib.import_module("torch")
    name = os.path.basename(str(getattr(file, "name", "a pickle")))
    if torch.__version__ < _FIRST_SAFE_VERSION:
        raise NotJudgedError("the restricted loader of PyTorch before 2.6 can run a pickle's code")
    if _has_only_marks(file):
        raise NotJudgedError(f"the skeleton does not hold the pickle in {name}")

    def load_archive(real: Any, archive: Any, _: object, *rest: Any, **options: Any) -> Any:
        return real(_HollowArchive(archive, file), _hollow_storage, *rest, **options)

    with contextlib.ExitStack() as stack:
        # The adapter's own modes would only slow it down.
        stack.enter_context(torch._C.DisableTorchFunction())
        stack.enter_context(torch._C._DisableTorchDispatch())
        stack.enter_context(wrap(torch.serialization, "_load", load_archive))
        stack.enter_context(replace(torch.UntypedStorage, "_set_from_file", _pass_over_values))
        try:
            return load(file, map_location=_hollow_storage, weights_only=True, mmap=False)
        except (pickle.UnpicklingError, RuntimeError) as error:
            if _is_restricted(weights_only, pickle_module) or "weights_only" not in str(error):
                raise
            forbidden = _FORBIDDEN.search(str(error))
            code = forbidden[1] if forbidden else "code"
    raise NotJudgedError(f"the engine would run {code} to read {name}, and archreg does not")


def _is_restricted(weights_only: bool | None, pickle_module: object) -> bool:
    def is_set(variable: str) -> bool:
        return os.environ.get(variable, "").lower() in ("1", "y", "yes", "true")

    if weights_only is None:
        weights_only = pickle_module is None and not is_set("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD")
    return weights_only or is_set("TORCH_FORCE_WEIGHTS_ONLY_LOAD")


def _has_only_marks(file: IO[bytes]) -> bool:
    """So it is with a pickle that is over the limits, and in a skeleton that is older than this."""
    start = file.tell()
    has_first_mark = file.read(len(_RECORD_MARK)) == _RECORD_MARK
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_END_MARK)))
    has_last_mark = file.read() == _END_MARK
    file.seek(start)
    return has_first_mark and has_last_mark


def _hollow_storage(storage: Any, _device: str) -> Any:
    return type(storage)(storage.nbytes(), device="meta")


class _HollowArchive:
    """Stands between PyTorch's loader and its reader of zip archives."""

    def __init__(self, real: Any, file: IO[bytes]) -> None:
        self._real, self._file = real, file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def get_record(self, name: str) -> Any:
        record = self._real.get_record(name)
        # There are no bytes to swap.
        is_order = name == "byteorder" and record in (b"little", b"big")
        return sys.byteorder.encode() if is_order else record

    def get_storage_from_record(self, name: str, size: int, _kind: object) -> Any:
        torch: Any = importlib.import_module("torch")
        self._file.seek(self._real.get_record_header_offset(name))
        if self._file.read(len(_RECORD_MARK)) != _RECORD_MARK:
            raise RuntimeError(f"PytorchStreamReader failed reading file {name}: invalid header")
        return torch.empty(size, dtype=torch.uint8, device="meta")


def _pass_over_values(
    storage: Any, file: IO[bytes], offset: int | None, _is_direct: bool, element_size: int
) -> None:
    """In the format before PyTorch 1.6, each storage is its count and then its values."""
    start = file.tell() if offset is None else offset
    end = start + _COUNT_SIZE + storage.nbytes()
    if file.seek(0, os.SEEK_END) < end:
        raise EOFError("the file ends within a storage")
    file.seek(start)
    if int.from_bytes(file.read(_COUNT_SIZE), "little") * element_size != storage.nbytes():
        raise EOFError("a storage does not have the size that the pickle states")
    file.seek(end)
