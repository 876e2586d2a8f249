"""The `vllm` program and its `serve` command, up to the first process or socket of theirs."""

from __future__ import annotations

import contextlib
import copy
import os
import signal
from collections.abc import Callable
from typing import Any

from archreg_worker.launch_program import arrive, start_program, up_to_arrival
from archreg_worker.patches import replace, silence
from archreg_worker.rehearsal import ChangedEngineError, Rehearsal

from .internals import find, home_of

_PROGRAM = "vllm.entrypoints.cli.main"


def _is_serve(rehearsal: Rehearsal) -> bool:
    """The API server's own module has no subcommand, and makes none of its checks."""
    program = rehearsal.program
    return program is None or not program.is_module or program.name == _PROGRAM


def start_vllm(rehearsal: Rehearsal) -> None:
    if "--omni" in rehearsal.arguments:
        return  # The program would hand over to another package. The parser refuses this flag.
    first = ["serve"] if _is_serve(rehearsal) else ["--model"]
    words = [*first, rehearsal.model, *rehearsal.arguments]
    start_program(rehearsal, words, find("FlexibleArgumentParser"), "parse_args")


def dispatch(rehearsal: Rehearsal, options: Any, configure: Callable[[], Any]) -> None:
    """`configure` gives a VllmConfig, which only headless and multi-server launches ask for."""
    if not _is_serve(rehearsal):
        return
    serve = home_of("ServeSubcommand", "entrypoints.cli.serve")
    executor = find("Executor", "v1.executor.abstract")
    arguments = find("AsyncEngineArgs", "engine.arg_utils")
    options = copy.deepcopy(options)
    command = serve.ServeSubcommand()
    command.validate(options)
    if "serving" in rehearsal.stages and os.environ.get("VLLM_USE_RUST_FRONTEND") == "1":
        rehearsal.leave_unjudged("serving", "vLLM would serve with its Rust frontend")

    def run(coroutine: Any) -> None:
        coroutine.close()
        arrive()

    def create_config(*_: object, **__: object) -> Any:
        creation.__exit__()
        config = configure()
        patches.enter_context(replace(executor, "get_class", arrive))
        return config

    with contextlib.ExitStack() as patches:
        creation = replace(arguments, "create_engine_config", create_config)
        for patch in (
            creation,
            replace(serve.uvloop, "run", run),
            replace(executor, "__init__", arrive),
            replace(serve, "run_dp_supervisor", arrive, optional=True),
            silence(serve, "setup_server", ("", None)),
            silence(serve, "create_server_socket", optional=True),
            silence(serve, "setup_multiprocess_prometheus"),
            silence(signal, "signal"),
        ):
            patches.enter_context(patch)
        if not up_to_arrival(lambda: command.cmd(options)):
            raise ChangedEngineError("its serve command returns without starting anything")
