"""Imports an engine once, and does each job in a fork: `python -m oracle.fork_server KIND`.

A job is a line of JSON on stdin. Its answer is a line on stdout: a JSON string that holds the
failure, and is empty if there was none. The kind `vllm-serve` answers with a first chat's outcome.
"""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

from .chats import vllm_server
from .families import FAMILIES
from .real_starts import PREPARATIONS, STARTS
from .tiny_models import make

_MOST_SECONDS = 180


def _work(kind: str, job: dict[str, Any]) -> str:
    try:
        if job["task"] == "make":
            make(FAMILIES[job["family"]], Path(job["model"]))
        else:
            STARTS[kind](job["family"], Path(job["model"]), job["arguments"])
    except BaseException as error:
        traceback.print_exc()
        site = traceback.extract_tb(error.__traceback__)[-1]
        place = "/".join(Path(site.filename).parts[-2:])
        return f"{type(error).__name__}: {str(error)[:500]} (in {site.name} of {place})"
    return ""


def _in_fork(kind: str, job: dict[str, Any]) -> str:
    with tempfile.TemporaryFile("w+") as answer, open(job["log"], "w") as log:
        if (pid := os.fork()) == 0:
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                signal.alarm(_MOST_SECONDS)
                print(_work(kind, job), end="", file=answer, flush=True)
                os._exit(0)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        answer.seek(0)
        if code < 0:
            return f"ended by {signal.Signals(-code).name}"
        return f"exited with {code}" if code else answer.read()


def main(kind: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Engines log to stdout.
    gc.disable()
    is_server = kind == "vllm-serve"
    (vllm_server.prepare if is_server else PREPARATIONS[kind])()
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        job = json.loads(line)
        answer = vars(vllm_server.first_chat(job)) if is_server else _in_fork(kind, job)
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
