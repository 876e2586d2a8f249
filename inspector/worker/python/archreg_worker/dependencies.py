"""Which files the answer depends on, and which modules hide others."""

from __future__ import annotations

import os
import site
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder

from .channel import Channel


class Dependencies:
    """Reports each path once. A fork goes on from what its parent has reported."""

    def __init__(self) -> None:
        self._modules: set[str] = set()
        self._paths: set[str] = set()

    def report(self, channel: Channel) -> None:
        for name, module in list(sys.modules.items()):
            if name not in self._modules:
                self._modules.add(name)
                self._send(channel, "file", _paths_of(module))
        self._send(channel, "file", _search_path())
        self._send(channel, "loaded", _mapped_code())

    def report_files(self, channel: Channel, paths: Iterator[str]) -> None:
        self._send(channel, "file", paths)

    def _send(self, channel: Channel, kind: str, paths: Iterator[str]) -> None:
        for path in paths:
            if path not in self._paths:
                self._paths.add(path)
                channel.send(kind, path)


def _paths_of(module: object) -> Iterator[str]:
    # Not getattr: on a lazy module, that would import things.
    try:
        attributes = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return
    file = attributes.get("__file__")
    if isinstance(file, str) and os.path.isabs(file):
        yield file
    # A package's folder decides which submodules exist.
    folders = attributes.get("__path__")
    if isinstance(folders, list) or type(folders).__name__ == "_NamespacePath":
        try:
            yield from [folder for folder in folders if isinstance(folder, str)]
        except (KeyError, AttributeError):
            return  # A namespace whose parent failed to import.


def _search_path() -> Iterator[str]:
    yield os.path.join(sys.prefix, "pyvenv.cfg")
    if site.ENABLE_USER_SITE:
        yield site.getusersitepackages()
    for entry in sys.path:
        yield entry or "."
        if entry.endswith("-packages") and os.path.isdir(entry):
            names = (name for name in os.listdir(entry) if name.endswith(".pth"))
            yield from (os.path.join(entry, name) for name in names)


def _mapped_code() -> Iterator[str]:
    with open("/proc/self/maps", "rb") as lines:
        regions = [line.rstrip(b"\n").split(None, 5) for line in lines if b" r-xp " in line]
    # Addresses fall as libraries are loaded, so this is roughly the order of loading.
    for fields in reversed(regions):
        if len(fields) == 6 and fields[5].startswith(b"/") and not fields[5].endswith(b"(deleted)"):
            yield os.fsdecode(fields[5])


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
