"""The files, libraries and variables that an answer depends on."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import site
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .channel import Channel
from .variables import VariableReads

_WATCHED_EVENTS = frozenset({"open", "import", "ctypes.dlopen"})


class Footprint:
    """Reports each thing once. A fork goes on from what its parent has reported.

    sys.modules holds only what imported well. Python's audit events also show what was tried in
    vain, which would change the answer if it were mended.
    """

    def __init__(self) -> None:
        self.variables = VariableReads()
        self._modules: set[str] = set()
        self._path_entries: set[str] = set()
        self._sent: set[tuple[str, ...]] = set()
        self._imported: list[str] = []
        self._opened: list[str] = []
        self._written: set[str] = set()
        self._sought_libraries: list[tuple[str, str]] = []
        self._is_paused = False
        self._state_when_reported: object = None

    def watch(self) -> None:
        self.variables.watch()

        def on_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _WATCHED_EVENTS and not self._is_paused:
                self._note(event, arguments)

        sys.addaudithook(on_event)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        subject = arguments[1] if event == "import" else arguments[0]
        if not isinstance(subject, (str, bytes, os.PathLike)):
            return
        name = os.fsdecode(subject)
        if event != "open":
            # An import names a file only when it is about to load an extension module.
            caller = getattr(sys.modules.get("_ctypes"), "__file__", "")
            self._sought_libraries.append((name, caller if event == "ctypes.dlopen" else ""))
        elif arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._written.add(name)
        elif sys._getframe(2).f_code.co_filename.startswith("<frozen importlib"):
            self._imported.append(name)
        else:
            self._opened.append(name)

    def report(self, channel: Channel) -> None:
        self._send(channel, "variable", self.variables.names())
        state = (len(sys.modules), len(sys.path_importer_cache), tuple(sys.path))
        if state == self._state_when_reported and not (
            self._imported or self._opened or self._sought_libraries
        ):
            return
        self._state_when_reported = state
        with self.paused():
            self._report_files(channel)

    def _report_files(self, channel: Channel) -> None:
        for name, module in list(sys.modules.items()):
            if name not in self._modules:
                self._modules.add(name)
                self._send(channel, "file", _paths_of(module))
        imported, self._imported = self._imported, []
        self._send(channel, "file", map(_source_of, imported))
        opened, self._opened = self._opened, []
        self._send(channel, "file", _installed_data(set(opened) - self._written))
        # These are the folders in which a module was sought, whether or not one was found.
        self._send(channel, "file", filter(os.path.isabs, list(sys.path_importer_cache)))
        for entry in sys.path:
            if entry not in self._path_entries:
                self._path_entries.add(entry)
                self._send(channel, "file", _search_path_entry(entry))
        self._send(channel, "file", _site_settings())
        sought, self._sought_libraries = self._sought_libraries, []
        for name, caller in sought:
            self._send(channel, "dlopen", [name], caller)
        self._send(channel, "loaded", _mapped_code())

    def _send(self, channel: Channel, kind: str, subjects: Iterable[str], *more: str) -> None:
        for subject in subjects:
            if (kind, subject) not in self._sent:
                self._sent.add((kind, subject))
                channel.send(kind, subject, *more)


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


def _source_of(path: str) -> str:
    try:
        return importlib.util.source_from_cache(path)
    except ValueError:
        return path


def _installed_data(opened: Iterable[str]) -> Iterator[str]:
    """Of the files that were read, these are data that was installed with a module.

    Libraries scan thousands of sources and of pip's own records, and each would cost a warm query
    one more stat. Installing anything changes its folder's listing, which is tracked.
    """
    folders = tuple(os.path.join(entry, "") for entry in sys.path if os.path.isabs(entry))
    for path in opened:
        is_scanned = path.endswith(".py") or "-info/" in path
        if path.startswith(folders) and (not is_scanned or path.endswith("/entry_points.txt")):
            yield path


def _site_settings() -> Iterator[str]:
    yield os.path.join(sys.prefix, "pyvenv.cfg")
    if site.ENABLE_USER_SITE:
        yield site.getusersitepackages()


def _search_path_entry(entry: str) -> Iterator[str]:
    """The folder, its .pth files, and the folders that those would add if they existed."""
    yield entry or "."
    with contextlib.suppress(OSError):
        for name in os.listdir(entry):
            if name.endswith(".pth") and not name.startswith("."):
                yield from _pth_file(os.path.join(entry, name))


def _pth_file(path: str) -> Iterator[str]:
    # PyTorch's checkpoints have the same extension, and may lie in a folder on PYTHONPATH.
    with contextlib.suppress(OSError), open(path, "rb") as file:
        text = file.read(1 << 20)
        if b"\0" in text:
            return
        yield path
        for line in os.fsdecode(text).removeprefix("\ufeff").splitlines():
            if line.strip() and not line.startswith(("#", "import ", "import\t")):
                yield os.path.abspath(os.path.join(os.path.dirname(path), line.rstrip()))


def _mapped_code() -> Iterator[str]:
    with open("/proc/self/maps", "rb") as lines:
        regions = [line.rstrip(b"\n").split(None, 5) for line in lines if b" r-xp " in line]
    # Addresses fall as libraries are loaded, so this is roughly the order of loading.
    for fields in reversed(regions):
        if len(fields) == 6 and fields[5].startswith(b"/") and not fields[5].endswith(b"(deleted)"):
            yield os.fsdecode(fields[5])
