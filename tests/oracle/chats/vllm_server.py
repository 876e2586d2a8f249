"""Runs `vllm serve` in a fork of the fork server, and sends it its first request."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import multiprocessing
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

from ..real_starts import prepare_vllm
from .first_chat import NO_START, Outcome, Server, free_port

# Past this the process that renders the template is ended. A start takes it a few seconds.
_MOST_CPU_SECONDS = 15
_ERROR = re.compile(r"^(?:\(.*?\) )?(?:ERROR .*?\] )?([\w.]*(?:Error|Exception): .*)", re.MULTILINE)
_USED_BY_EACH_START = (
    "vllm.entrypoints.launchers.api_server.entry",
    "vllm.v1.engine.async_llm",
    "vllm.v1.worker.cpu_model_runner",
    "vllm.model_executor.models.granitemoehybrid",
    "vllm.model_executor.models.olmo2",
)


def prepare() -> None:
    prepare_vllm()
    for name in _USED_BY_EACH_START:
        with contextlib.suppress(ImportError):  # It is then only slower.
            importlib.import_module(name)
    # The CPU build spawns its engine core, which would import everything again.
    launcher: Any = importlib.import_module("vllm.v1.engine.utils")
    launcher.get_mp_context = lambda: multiprocessing.get_context("fork")


def _serve(job: dict[str, Any], port: int) -> None:
    os.setsid()
    signal.setitimer(signal.ITIMER_PROF, _MOST_CPU_SECONDS)  # The engine core does not inherit it.
    log = os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.update(job["variables"])
    sys.path[:0] = filter(None, [job["variables"].get("PYTHONPATH")])
    sys.argv = ["vllm", "serve", job["model"], *job["arguments"]]
    sys.argv += ["--host", "127.0.0.1", "--port", str(port)]
    importlib.import_module("vllm.entrypoints.cli.main").main()


def _first_error(log: Path) -> str:
    found = _ERROR.search(log.read_text(errors="replace"))
    return found[1][:300] if found else ""


def first_chat(job: dict[str, Any]) -> Outcome:
    port, words = free_port(), job["arguments"]
    certificate = dict(zip(words, words[1:])).get("--ssl-certfile")
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(job, port))
    process.start()
    assert process.pid
    server = Server(port, process.is_alive, certificate)
    try:
        if not (outcome := server.failure_to_start()):
            outcome = server.ask(job["request"], to_adapter={"model": "adapter"}, to_base={})
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
    if outcome.kind == NO_START:
        return dataclasses.replace(outcome, words=_first_error(Path(job["log"])))
    return outcome
