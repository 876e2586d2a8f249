"""Which modules hide others of their name."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder


def copies_of(name: str) -> list[str]:
    """Every copy of a top-level module on the path, the one that is used first."""
    copies: dict[str, str] = {}
    for entry in sys.path:
        spec = PathFinder.find_spec(name, [entry])
        if spec is not None and spec.origin is not None:
            copies.setdefault(os.path.realpath(spec.origin), spec.origin)
    return list(copies.values())


def shadowing_modules() -> dict[str, list[str]]:
    """The modules on PYTHONPATH that hide others, with their copies."""
    names: set[str] = set()
    for entry in filter(None, os.environ.get("PYTHONPATH", "").split(":")):
        try:
            names.update(name.partition(".")[0] for name in os.listdir(entry))
        except OSError:
            continue
    importable = (name for name in sorted(names) if name.isidentifier())
    found = {name: copies_of(name) for name in importable if name not in sys.builtin_module_names}
    return {name: copies for name, copies in found.items() if len(copies) > 1}
