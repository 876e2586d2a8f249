"""Tiny damaged GGUFs, and a real llama-server's verdict on each."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from .chats.first_chat import NO_VERDICT, Server, free_port
from .gguf_damages import CHANGES, Launch
from .gguf_families import MAKERS

FAMILIES = list(MAKERS)
DAMAGES = list(CHANGES)


def make(family: str, damage: str, seed: int, folder: Path) -> tuple[Path, list[str]]:
    """Gives the model, and the server's other arguments."""
    launch = Launch(MAKERS[family](), Random(f"{seed} {family} {damage}"), folder)
    CHANGES[damage](launch)
    model = launch.model.write(folder / "model.gguf", launch.random)
    launch.accident(max(folder.glob("model*.gguf")))
    return model, launch.arguments


@contextlib.contextmanager
def running_server(
    engine_prefix: Path, arguments: Sequence[str], environment: Mapping[str, str], log: Path
) -> Iterator[Server]:
    port = free_port()
    command = [str(engine_prefix / "bin/llama-server"), *arguments]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    variables = {"GGML_NO_BACKTRACE": "1", "OMP_WAIT_POLICY": "passive", **environment}
    with tempfile.TemporaryDirectory() as home, log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=home, env={"HOME": home} | variables
        )
        try:
            yield Server(port, lambda: process.poll() is None)
        finally:
            process.kill()
            process.wait()


def _wait_for_log(log: Path) -> None:
    """A thread of its own writes the log, so the server may be healthy before that is whole."""
    deadline = time.monotonic() + 60
    while b"server is listening on http" not in log.read_bytes():
        if time.monotonic() > deadline:
            raise TimeoutError("llama-server is healthy, but its log never says so")
        time.sleep(0.01)


def start_server(
    engine_prefix: Path,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    whole_log: bool = False,
) -> tuple[bool, str]:
    """Whether the server came to be healthy, and its log until then."""
    with tempfile.NamedTemporaryFile() as log:
        with running_server(engine_prefix, arguments, environment, Path(log.name)) as server:
            failure = server.failure_to_start()
            if whole_log and not failure:
                _wait_for_log(Path(log.name))
        if failure and failure.kind == NO_VERDICT:
            raise TimeoutError(f"llama-server neither started nor ended with {arguments}")
        return not failure, log.read().decode(errors="replace")


def real_start(engine_prefix: Path, model: Path, arguments: Sequence[str]) -> tuple[bool, str]:
    return start_server(engine_prefix, ["--model", str(model), *arguments], {})


def really_starts(engine_prefix: Path, model: Path, arguments: Sequence[str]) -> bool:
    return real_start(engine_prefix, model, arguments)[0]
