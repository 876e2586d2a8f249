"""Tiny damaged GGUFs, and a real llama-server's verdict on each."""

from __future__ import annotations

import http.client
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from .gguf_damages import CHANGES, Launch
from .gguf_families import MAKERS

FAMILIES = list(MAKERS)
DAMAGES = list(CHANGES)

_LONGEST_START = 60  # Seconds.


def make(family: str, damage: str, seed: int, folder: Path) -> tuple[Path, list[str]]:
    """Gives the model, and the server's other arguments."""
    launch = Launch(MAKERS[family](), Random(f"{seed} {family} {damage}"), folder)
    CHANGES[damage](launch)
    model = launch.model.write(folder / "model.gguf", launch.random)
    launch.accident(max(folder.glob("model*.gguf")))
    return model, launch.arguments


def _is_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=_LONGEST_START)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def start_server(
    engine_prefix: Path, arguments: Sequence[str], environment: Mapping[str, str]
) -> tuple[bool, str]:
    """Whether the server came to be healthy, and its log until then."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(engine_prefix / "bin/llama-server"), *arguments]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    variables = {"GGML_NO_BACKTRACE": "1", "OMP_WAIT_POLICY": "passive", **environment}
    deadline = time.monotonic() + _LONGEST_START
    with (
        tempfile.TemporaryDirectory() as home,
        Path(home, "log").open("w+", errors="replace") as log,
    ):
        server = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=home, env={"HOME": home} | variables
        )
        try:
            while server.poll() is None and not _is_healthy(port):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"llama-server neither started nor ended with {arguments}")
                time.sleep(0.01)
            has_started = server.poll() is None
        finally:
            server.kill()
            server.wait()
        log.seek(0)
        return has_started, log.read()


def real_start(engine_prefix: Path, model: Path, arguments: Sequence[str]) -> tuple[bool, str]:
    return start_server(engine_prefix, ["--model", str(model), *arguments], {})


def really_starts(engine_prefix: Path, model: Path, arguments: Sequence[str]) -> bool:
    return real_start(engine_prefix, model, arguments)[0]
