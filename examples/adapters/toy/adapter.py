"""A whole adapter, for an engine so small that any Python interpreter has it."""

from __future__ import annotations

import importlib
import platform

from archreg_worker.engine import Description, Engine


class Adapter(Engine):
    def __init__(self) -> None:
        # A real adapter imports its engine here, and reads both of these from it.
        self.version = platform.python_version()
        self.modules = {"ToyForCausalLM": "random"}

    def describe(self, name: str) -> Description | None:
        if name not in self.modules:
            return None
        # Whatever this import raises, and even a crash in it, is diagnosed by archreg.
        module = importlib.import_module(self.modules[name])
        return Description(
            capabilities={"is_text_generation_model": hasattr(module, "choice")},
            implementation=f"{module.__name__}:Random",
        )
