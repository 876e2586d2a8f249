"""Lets a fork of a warm worker take another GPU or other variables than its import had."""

from __future__ import annotations

import os

from .engine import Engine
from .gpus import change_hardware
from .import_questions import NeedsOwnImportError, questions
from .requests import Rehearse
from .variables import VariableReads


class Setup:
    """What the engine was imported with."""

    def __init__(
        self, first: Rehearse, engine: Engine, package: str, variables: VariableReads
    ) -> None:
        self._hardware = first.hardware
        self._engine = engine
        self._package = package
        self._variables = variables

    def change_to(self, request: Rehearse) -> None:
        """For a fork, which is of no further use if this raises."""
        if request.hardware != self._hardware:
            questions.ask_again(
                lambda: change_hardware(request.hardware), self._engine.values_read_late
            )
        # Only now is it known which variables the import reads on this GPU.
        for name, _ in request.variables:
            is_own = name.startswith(tuple(self._engine.own_variables))
            if not is_own or self._variables.may_have_used(name, self._package):
                raise NeedsOwnImportError(f"the import may have used {name}")
        for name, value in request.variables:
            if value is None:
                os.environ.pop(name, None)
            else:
                self._variables.set_for_launch(name, value)

    def can_change_to(self, request: Rehearse) -> bool:
        """Tries it in a fork, so that it leaves no trace."""
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self.change_to(request)
                os.write(writer, b"y")
            finally:
                os._exit(0)
        os.close(writer)
        os.waitpid(child, 0)
        with os.fdopen(reader, "rb") as answer:
            return bool(answer.read(1))
