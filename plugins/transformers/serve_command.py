"""Arguments are those of `transformers serve`, whose own parser and loader take them."""

from __future__ import annotations

import importlib
from typing import Any

from archreg_worker.patches import silence
from archreg_worker.rehearsal import NeedsDeviceError, NotJudgedError, Rehearsal

# These would start threads or processes that listen, and change nothing about the model.
_ONE_PROCESS = {"non_blocking": False, "api_server_count": 1}


def _parse(rehearsal: Rehearsal) -> tuple[Any, dict[str, Any]]:
    try:
        program: Any = importlib.import_module("transformers.cli.transformers")
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("transformers"):
            raise
        raise NotJudgedError("the adapter cannot read this version's arguments") from error
    group = program.app
    if not hasattr(group, "commands"):  # Older versions of huggingface_hub make a Typer.
        group = importlib.import_module("typer.main").get_command(group)
    command = group.commands["serve"]
    try:
        context = command.make_context("serve", [rehearsal.model, *rehearsal.arguments])
    except Exception as error:
        if hasattr(error, "format_message"):  # Only this form of the message names the option.
            raise ValueError(f"transformers serve: {error.format_message()}") from None
        if hasattr(error, "exit_code"):
            raise NotJudgedError("these arguments end the program before it loads") from error
        raise
    return command, dict(context.params)


class ServeCommand:
    """The server, set up as the arguments say, with no model loaded and no socket open."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._model = f"{rehearsal.model}@main"
        command, options = _parse(rehearsal)
        self.trusts_remote_code: bool = (
            rehearsal.trusts_remote_code and options["trust_remote_code"]
        )
        options |= {name: value for name, value in _ONE_PROCESS.items() if name in options}
        options |= {"force_model": None, "trust_remote_code": self.trusts_remote_code}
        self._device = str(options["device"])

        try:
            with silence(importlib.import_module("uvicorn").Server, "run"):
                server = command.callback(**options)
        except (ValueError, KeyError) as error:  # With no model, only an argument can be at fault.
            raise ValueError(f"transformers serve: {type(error).__name__}: {error}") from None
        self._loader = getattr(server, "loader", None) or server._model_manager

    def load_processor(self) -> None:
        load = getattr(self._loader, "load_processor", None) or self._loader._load_processor
        load(self._model)

    def load_model(self) -> Any:
        return self._loader._load_model(self._model)

    def judge_device(self) -> None:
        if self._device not in ("auto", "cpu"):
            with self._rehearsal.stage("weights"):
                raise NeedsDeviceError(f"the weights were not placed on the device {self._device}")
