"""Notices an import that may change what later imports in the same process find."""

from __future__ import annotations

import builtins
import dis
import os
import re
import sys
import threading
from collections.abc import Iterable
from types import CodeType
from typing import Any

_STORES = frozenset({"STORE_ATTR", "STORE_SUBSCR", "DELETE_ATTR", "DELETE_SUBSCR", "STORE_SLICE"})
_CALL = re.compile(r"CALL(_FUNCTION|_METHOD)?(_KW|_EX)?")
# What a module stores under these is about itself.
_OWN = ("__annotations__", "__name__")


def _reaches_outside(code: CodeType) -> bool:
    """Whether a module does more than define names: it stores into a thing, or calls for effect."""
    before: list[dis.Instruction] = []
    for each in dis.get_instructions(code):
        if each.opname in _STORES and not any(other.argval in _OWN for other in before[-2:]):
            return True
        if each.opname == "POP_TOP" and before and _CALL.fullmatch(before[-1].opname):
            return True
        before.append(each)
    return False


def _state_of_process() -> object:
    # The table behind os.environ is read, so that this does not count as asking for each variable.
    variables = dict(getattr(os.environ, "_data", {}))
    hooks = (list(sys.meta_path), list(sys.path_hooks), sys.gettrace(), sys.getprofile())
    return variables, list(sys.path), hooks, dict(vars(builtins)), threading.active_count()


class SideEffects:
    """The engine's own modules are read. Of other packages, only the traces in the process show."""

    def __init__(self, modules: Iterable[str]) -> None:
        self._folders = {f"/{name.partition('.')[0]}" for name in modules}
        self._executed: list[CodeType] = []
        self._state = _state_of_process()
        self._modules = dict(sys.modules)
        sys.addaudithook(self._on_event)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and isinstance(arguments[0], CodeType):
            self._executed.append(arguments[0])

    def are_seen(self) -> bool:
        executed, self._executed = self._executed, []
        own = (code for code in executed if self._is_own(code.co_filename))
        return (
            any(map(_reaches_outside, own))
            or self._state != _state_of_process()
            or any(sys.modules.get(name) is not each for name, each in self._modules.items())
        )

    def _is_own(self, file: str) -> bool:
        is_library = "-packages/" in file or file.startswith(("<", os.path.dirname(os.__file__)))
        return not is_library or any(f"-packages{folder}" in file for folder in self._folders)
