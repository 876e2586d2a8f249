"""Ways for an adapter to get at code: its own, and the engine's."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import sys
from pathlib import Path
from typing import Any


def source_of(package: str, file: str) -> str:
    """The text of one of a package's files, which is not imported. Empty if there is none."""
    spec = importlib.util.find_spec(package)
    try:
        return (Path(spec.origin).parent / file).read_text("utf-8") if spec and spec.origin else ""
    except OSError:
        return ""


def sibling(name: str) -> Any:
    """Imports another file of the adapter's folder, which most questions have no need of."""
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(f"archreg_adapter.{name}")
    finally:
        sys.dont_write_bytecode = writes_none


def failures_of_plugins(group: str, allowed: str | None) -> list[BaseException]:
    """Engines only log a plugin that does not import, and then call its models unsupported.

    `allowed` has the names that the engine loads, between commas, or is None for all.
    """
    failures: list[BaseException] = []
    for distribution in importlib.metadata.distributions():
        for entry in distribution.entry_points:
            if entry.group == group and (allowed is None or entry.name in allowed.split(",")):
                try:
                    entry.load()
                except Exception as error:
                    failures.append(error)
    return failures
