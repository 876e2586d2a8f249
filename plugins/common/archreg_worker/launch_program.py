"""Runs the first steps of the launch's own program, in the process that has imported the engine."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import re
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from .patches import replace
from .rehearsal import NotJudgedError, Rehearsal, own_trouble_behind
from .shadows import copies_of

# Where an interpreter's path is too long for "#!", pip has sh start it from the second line.
_FOR_PYTHON = re.compile(rb"#![^\n]*python|#!/bin/sh\n'''exec' ")


class ProgramError(Exception):
    """The program ends before it has read its arguments."""


class _Arrived(BaseException):
    """It passes through the engine's `except Exception`."""


def arrive(*_: object, **__: object) -> NoReturn:
    """A stand-in for the first step that is not to be taken. It ends `up_to_arrival`."""
    raise _Arrived


def up_to_arrival(function: Callable[[], object]) -> bool:
    """Gives False if the function returns without a call of `arrive`."""
    try:
        function()
    except _Arrived:
        return True
    return False


def start_program(rehearsal: Rehearsal, words: Sequence[str], owner: Any, name: str) -> None:
    """Runs the program on these words, until it calls `owner.name` to read them.

    It does nothing if only a model was asked about.
    """
    program = rehearsal.program
    if program is None:
        return
    if program.is_module:
        label, run = program.name, lambda: runpy.run_module(program.name, run_name="__main__")
    else:
        label = _path_of(program.name)
        rehearsal.depend_on_file(label)
        run = _script(label)
    if run is None:
        return
    with _as_command([label, *words]), replace(owner, name, arrive):
        try:
            if up_to_arrival(run):
                return
        except SystemExit as ending:
            if ending.code:
                raise ProgramError(f"{label} exits with {ending.code!r}") from None
        except Exception as error:
            if isinstance(error, NotJudgedError) or own_trouble_behind(error):
                raise
            reason = traceback.format_exception_only(type(error), error)[-1].strip()
            raise ProgramError(f"{label} dies of {reason}") from error
    rehearsal.leave_unjudged("config", f"{label} ends without reading the engine's arguments")


def _path_of(name: str) -> str:
    if "/" in name:
        return name
    folders = (os.path.dirname(sys.executable), sysconfig.get_path("scripts"))
    paths = [os.path.join(folder, name) for folder in folders]
    return next(filter(os.path.exists, paths), paths[0])


def _script(path: str) -> Any:
    """For a program that is not in Python, such as a shim, this is the entry point behind it."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if _FOR_PYTHON.match(file.read(256)):
            return lambda: _run_script(path)
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if (entry.group, entry.name) == ("console_scripts", os.path.basename(path)):
                return lambda entry=entry: entry.load()()
    return None


def _run_script(path: str) -> None:
    # Classes that the launch names are sought there too.
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
        _require_same_engine(os.path.basename(path))
    runpy.run_path(path, run_name="__main__")


def _require_same_engine(package: str) -> None:
    loaded = getattr(sys.modules.get(package), "__file__", None)
    first = next(iter(copies_of(package)), None)
    is_beside = first and os.path.realpath(first).startswith(os.path.join(sys.path[0], ""))
    if loaded and first and is_beside and not os.path.samefile(first, loaded):
        raise NotJudgedError(f"the program would import {first}, which lies beside it")


@contextlib.contextmanager
def _as_command(words: list[str]) -> Iterator[None]:
    def hand_over(path: object, *_: object) -> NoReturn:
        raise NotJudgedError(f"the program hands over to {path}, which archreg does not follow")

    before, sys.argv = sys.argv, words
    try:
        with replace(os, "execv", hand_over), replace(os, "execve", hand_over):
            yield
    finally:
        sys.argv = before
