"""Chooses what to import before forking, so that no fork holds a module that it would lack alone.

A module can work only because another was imported, through a decorator, a patch or a package's
attribute. So the imports go from the most shared to the least, and before each, the forks that
would not make it themselves are run.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import sys
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

# Only an import at the start of a line is sure to run. The first choice passes over long strings.
_IMPORT = re.compile(rb'""".*?"""|^from ([\w.]+) import|^import ([\w.]+)', re.MULTILINE | re.DOTALL)
_FEWEST_USERS = 3

_Key = TypeVar("_Key", bound=Hashable)


def _source_of(module: str) -> tuple[bytes, str]:
    """A module's text and its package, found without importing anything."""
    top, _, rest = module.partition(".")
    for folder in getattr(sys.modules.get(top), "__path__", ()):
        base = os.path.join(folder, *rest.split("."))
        for path, package in (
            (f"{base}.py", module.rpartition(".")[0]),
            (f"{base}/__init__.py", module),
        ):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    return file.read(), package
    return b"", ""


def _imports_of(module: str) -> set[str]:
    names = {module.rpartition(".")[0]}
    with contextlib.suppress(OSError, ImportError):  # Its own fork will show what is wrong.
        source, package = _source_of(module)
        for name in map(b"".join, _IMPORT.findall(source)):
            names.add(importlib.util.resolve_name(name.decode(), package))
    return {name for name in names if name and name not in sys.modules}


class SharedImports(Generic[_Key]):
    def __init__(self, forks: Mapping[_Key, tuple[str, ...]]) -> None:
        """`forks` has the modules that each is sure to import."""
        self._imports: dict[str, set[str]] = {}
        is_worth_it = len(forks) >= _FEWEST_USERS
        self._needs = {key: self._all_behind(each) for key, each in forks.items() if is_worth_it}
        # What lies deeper may not work as the first of its circle to be imported.
        own = {module for key in self._needs for module in forks[key]}
        self._choices = own.union(*(self._imports[module] for module in own))
        self._users = Counter(name for each in self._needs.values() for name in each)

    def _all_behind(self, modules: tuple[str, ...]) -> set[str]:
        found, waiting = set(modules), list(modules)
        while waiting:
            module = waiting.pop()
            if module not in self._imports:
                self._imports[module] = _imports_of(module)
            waiting += self._imports[module] - found
            found |= self._imports[module]
        return found

    def choose(self) -> str:
        """The module that most of the remaining forks import, if enough do. None comes twice."""
        self._choices -= sys.modules.keys()
        best = max(sorted(self._choices), key=self._users.__getitem__, default="")
        self._choices.discard(best)
        return best if self._users[best] >= _FEWEST_USERS else ""

    def take_all_without(self, module: str) -> list[_Key]:
        others = [key for key, needs in self._needs.items() if module not in needs]
        for key in others:
            self._users.subtract(self._needs.pop(key))
        return others
