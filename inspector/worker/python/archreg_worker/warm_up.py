"""Imports, before forking, what several model modules would each import for themselves."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable

from .channel import Channel

_IMPORT = re.compile(rb"^(?:from ([\w.]+) import|import ([\w.]+))", re.MULTILINE)
_FEWEST_USERS = 3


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
    source, package = _source_of(module)
    names = {(first or second).decode() for first, second in _IMPORT.findall(source)}
    return {importlib.util.resolve_name(name, package) for name in names}


def warm_up(modules: Iterable[str], channel: Channel) -> bool:
    """False if an import failed, which may have left this process in an odd state."""
    users: Counter[str] = Counter()
    is_clean = True
    for module in modules:
        try:
            users.update(_imports_of(module))
        except (OSError, ImportError):
            continue  # Its own fork will show what is wrong with it.
    for name in sorted(users, key=lambda name: (-users[name], name)):
        if users[name] < _FEWEST_USERS or name in sys.modules:
            continue
        channel.send("progress", "importing what its models share")
        try:
            importlib.import_module(name)
        except (Exception, SystemExit):
            is_clean = False
    return is_clean
