"""Finds libarchreg, and declares its functions."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path

from .errors import ArchregError

_NAME = "libarchreg.so.0"


class Request(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("require", POINTER(c_char_p)),
        ("plugin", c_char_p),
        ("cancel", c_void_p),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("arguments", POINTER(c_char_p)),
        ("device", c_char_p),
        ("memory_budget", c_uint64),
        ("devices", c_uint64),
    )


class Workload(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("devices", POINTER(c_char_p)),
        ("context_length", c_uint64),
        ("concurrency", c_uint64),
        ("arguments", POINTER(c_char_p)),
    )


_FUNCTIONS: dict[str, tuple[type | None, list[type]]] = {
    "archreg_open_with_environment": (c_void_p, [c_char_p, POINTER(c_char_p)]),
    "archreg_close": (None, [c_void_p]),
    "archreg_query_with": (c_void_p, [c_void_p, c_char_p, POINTER(Request)]),
    "archreg_check": (c_void_p, [c_void_p, c_char_p, POINTER(Request)]),
    "archreg_check_config": (c_void_p, [c_void_p, c_char_p, c_size_t, POINTER(Request)]),
    "archreg_rehearse": (c_void_p, [c_void_p, c_char_p, POINTER(Launch), POINTER(Request)]),
    "archreg_fit": (c_void_p, [c_void_p, c_char_p, POINTER(Workload), POINTER(Request)]),
    "archreg_list": (c_void_p, [c_void_p, POINTER(Request)]),
    "archreg_answer_json": (c_char_p, [c_void_p]),
    "archreg_answer_free": (None, [c_void_p]),
    "archreg_cancel_token_new": (c_void_p, []),
    "archreg_cancel": (None, [c_void_p]),
    "archreg_cancel_token_free": (None, [c_void_p]),
}


def c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise ArchregError(f"{text!r} holds a null character")
    return encoded


def c_strings(texts: Iterable[str]) -> ctypes.Array[c_char_p]:
    items = [*map(c_string, texts), None]
    return (c_char_p * len(items))(*items)


@functools.cache
def load() -> ctypes.CDLL:
    """The library of the prefix that this package is installed in, or else the system's."""
    in_prefix = (folder / "lib" / _NAME for folder in list(Path(__file__).resolve().parents)[:5])
    try:
        library = ctypes.CDLL(str(next(filter(os.path.exists, in_prefix), _NAME)))
        for name, (result, parameters) in _FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise ArchregError(f"cannot load libarchreg: {error}") from error
    return library
