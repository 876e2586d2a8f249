"""Which environment variables an engine reads."""

from __future__ import annotations

import os
import re
import site
import sys
from collections.abc import Iterator
from typing import Any

# The interpreter reads these before any Python code runs.
_AT_START = (
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONUSERBASE",
    "PYTHONOPTIMIZE",
    "PYTHONWARNINGS",
    "PYENV_VERSION",
)

# These say who is asking, and from which terminal. If they counted, a cache that was warmed in an
# image would hit in none of its containers.
_OF_THE_SESSION = re.compile(
    "HOME|USER|USERNAME|LOGNAME|LNAME|HOSTNAME|SHELL|PATH|PWD|TMPDIR|TEMP|TMP|TERM|COLORTERM|"
    "COLUMNS|LINES|NO_COLOR|FORCE_COLOR|LANG|LANGUAGE|TZ|LC_.*|XDG_.*"
)

_LONGEST_NAME = 64
_GO_BETWEEN_MODULES = ("os", "collections.abc", "_collections_abc", "copy")


class VariableReads:
    def __init__(self) -> None:
        self._read: set[str] = set(_AT_START)
        self._set_by_engine: set[str] = set()
        self._listers: set[str] = set()  # The packages that have listed all names.
        if site.ENABLE_USER_SITE and os.path.isdir(site.getusersitepackages()):
            self._read.add("HOME")

    def watch(self) -> None:
        """os.getenv, `in` and `get` all come down to the methods that are wrapped here."""
        kind: Any = type(os.environ)
        get, put, iterate = kind.__getitem__, kind.__setitem__, kind.__iter__
        # A copy of the whole environment, as for a child process, depends on no one variable. It
        # shows as reads of all the names, in the order in which they were just listed.
        still_to_copy: list[object] = []

        def note_listing(environment: object) -> Iterator[object]:
            names = list(iterate(environment))
            # Copying goes through keys() or items(). A plain loop picks out what it reads.
            is_by_hand = sys._getframe(1).f_code.co_name != "__iter__"
            still_to_copy[:] = [] if is_by_hand else reversed(names)
            frame = sys._getframe(1)
            while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEEN_MODULES:
                frame = frame.f_back
            self._listers.add(str(frame.f_globals.get("__name__")).partition(".")[0])
            yield from names

        def note_read(environment: object, key: str | bytes) -> object:
            if still_to_copy[-1:] == [key]:
                del still_to_copy[-1:]
            elif isinstance(key, (str, bytes)):
                still_to_copy.clear()
                self._note(os.fsdecode(key))
            return get(environment, key)

        def note_write(environment: object, key: str | bytes, value: object) -> None:
            put(environment, key, value)
            self._set_by_engine.add(os.fsdecode(key))

        kind.__getitem__, kind.__setitem__, kind.__iter__ = note_read, note_write, note_listing

    def _note(self, name: str) -> None:
        is_name = name.isprintable() and 0 < len(name) <= _LONGEST_NAME
        if is_name and not _OF_THE_SESSION.fullmatch(name):
            self._read.add(name)

    def may_have_used(self, name: str, package: str) -> bool:
        """For a variable that has a meaning only to this package and its adapter."""
        is_listed = not self._listers.isdisjoint({package, "archreg_adapter"})
        return is_listed or name in self._read | self._set_by_engine or len(name) > _LONGEST_NAME

    def set_for_launch(self, name: str, value: str) -> None:
        os.environ[name] = value
        self._set_by_engine.discard(name)

    def names(self) -> set[str]:
        """A running engine hands what it has set down to archreg, where that must not count."""
        return self._read - self._set_by_engine
