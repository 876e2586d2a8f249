"""Broken launches that arguments can fix, and how a user would follow each one's fix.

Each fix_cases_ENGINE.py has a list CASES of them. extended_fixes.py runs them all.
"""

import contextlib
import dataclasses
import json
import os
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Callable

from harness import eventually, installed_engine


@dataclasses.dataclass
class Broken:
    name: str
    engine: str  # A name of tools/install-engines.
    model: Callable  # It takes the sandbox, and gives the model's path.
    arguments: list
    options: list = dataclasses.field(default_factory=list)  # archreg's own.
    variables: dict = dataclasses.field(default_factory=dict)
    keeps: list = dataclasses.field(default_factory=list)  # The fix must hold each of these words.
    faults: int = 1  # It must name at least so many.
    runs_here: bool = False  # Its command is really started.
    known_miss: str = ""  # Why it gets no fix.

    @property
    def kind(self):
        return next(kind for kind in ("vllm", "sglang", "llama.cpp") if kind in self.engine)


def check(box, case, model, arguments, *options, **variables):
    engine = f"{case.kind}={installed_engine(case.engine)}"
    words = ["check", "--json", "--engine", engine, *case.options, *options, model]
    finished = box.text(*words, *(["--", *arguments] if arguments else []), **variables)
    return finished.returncode, json.loads(finished.stdout)


def is_healthy(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False


def paste(box, engine, command, variables):
    """Gives whether the server became healthy, and its output."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = {
        "PATH": f"{installed_engine(engine)}/bin:{box.environment['PATH']}",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "HF_HUB_OFFLINE": "1",
    }
    log = box.root / f"start-{port}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            ["bash", "-c", f"{command} --host 127.0.0.1 --port {port}"],
            env=box.environment | own | variables,
            cwd=box.root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        eventually(lambda: server.poll() is not None or is_healthy(port), 600)
        return is_healthy(port), log.read_text(errors="replace")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def follow(box, case):
    """Gives the diagnosis, once its fix has started in a fresh check."""
    model = case.model(box)
    code, answer = check(box, case, model, case.arguments, **case.variables)
    assert code != 0, "the launch is not broken"
    diagnosis = answer["diagnosis"]
    assert "fix" in diagnosis, diagnosis
    fix = diagnosis["fix"]
    assert fix["proven"]
    assert [word for word in case.keeps if word not in fix["arguments"]] == [], fix
    assert len(diagnosis["other_faults"]) + 1 >= case.faults, diagnosis

    changed = case.variables | fix["environment"]
    variables = {name: value for name, value in changed.items() if value is not None}
    afresh = ["--refresh", "--fix-budget", "0"]
    code, answer = check(box, case, model, fix["arguments"], *afresh, **variables)
    assert (code, answer.get("verdict", "starts")) == (0, "starts"), (fix, answer["diagnosis"])
    if case.runs_here:
        has_started, output = paste(box, case.engine, fix["command"], case.variables)
        assert has_started, (fix["command"], output[-4000:])
    return diagnosis
