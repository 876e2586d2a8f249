"""The real engines, whose verdicts are remembered on disk."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .families import FAMILIES, TINY

SOURCE = Path(__file__).resolve().parents[2]
INSTALLED = Path(os.environ.get("ARCHREG_ENGINES_DIR", Path.home() / ".cache/archreg-engines"))
ARCHREG = Path(os.environ.get("ARCHREG_BUILD_DIR", SOURCE / "build/release")) / "bin/archreg"
WORK = Path.home() / ".cache/archreg-oracle"

# A start that fails in one of these ways says something about this host, and not about the model.
_HOSTS_FAULT = re.compile(
    r"ended by SIG(ALRM|KILL|ILL)|MemoryError|can't allocate memory|Available memory on node"
    r"|'_OpNamespace' '\w+' object has no attribute|not implemented for '\w+'"
    r"|'function' object is not subscriptable|active drivers|could not create a primitive"
    r"|too few cores"
)


def environment() -> dict[str, str]:
    """Both the engines and archreg run in this."""
    own = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return own | {
        "OMP_NUM_THREADS": "1",
        "DO_NOT_TRACK": "1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    }


def is_hosts_fault(failure: str) -> bool:
    return _HOSTS_FAULT.search(failure) is not None


def digest(*parts: object, model: Path | None = None) -> str:
    state = hashlib.sha256(repr(parts).encode())
    if model is not None:
        for file in sorted(model.iterdir()) if model.is_dir() else [model]:
            state.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return state.hexdigest()[:16]


class PythonEngine:
    """Its interpreter is started for the first job that is not remembered."""

    def __init__(self, kind: str, prefix: Path, work: Path) -> None:
        self._kind, self._prefix, self._work = kind, prefix, work
        self._server: subprocess.Popen[str] | None = None
        # The names of these folders hold the version of each package.
        self.packages = sorted(path.name for path in prefix.glob("lib/*/*/*.dist-info"))

    def close(self) -> None:
        if self._server:
            self._server.communicate()
            self._server = None

    def _launch(self) -> subprocess.Popen[str]:
        # vLLM's CPU build is the distribution vllm-cpu, but its command line looks for `vllm`.
        alias = self._work / "alias"
        for found in self._prefix.glob("lib/*/*/vllm_cpu-*.dist-info"):
            version = found.stem.partition("-")[2] + "+cpu"
            (info := alias / f"vllm-{version}.dist-info").mkdir(parents=True, exist_ok=True)
            (info / "METADATA").write_text(f"Name: vllm\nVersion: {version}\n")
        variables = environment() | {
            "PYTHONPATH": f"{Path(__file__).parents[1]}:{alias}",
            "HF_HUB_OFFLINE": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "VLLM_HOST_IP": "127.0.0.1",
            "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
            "VLLM_CACHE_ROOT": str(self._work / "vllm-cache"),
        }
        command = [str(self._prefix / "bin/python"), "-B", "-m", "oracle.fork_server", self._kind]
        with (self._work / f"{self._kind}.log").open("w") as log:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, env=variables, text=True
            )

    def ask(self, job: dict[str, Any]) -> Any:
        server = self._server = self._server or self._launch()
        assert server.stdin and server.stdout
        print(json.dumps(job), file=server.stdin, flush=True)
        if not (answer := server.stdout.readline()):
            raise SystemExit(f"{self._kind} cannot be imported: see {self._work}/{self._kind}.log")
        return json.loads(answer)

    def _do(self, task: str, family: str, model: Path, arguments: list[str]) -> str:
        job = {"task": task, "family": family, "model": str(model), "arguments": arguments}
        return str(self.ask(job | {"log": f"{model}.log"}))

    def sound_model(self, family: str) -> Path:
        folder = self._work / "sound" / f"{family}-{digest(FAMILIES[family], TINY, self.packages)}"
        if not folder.exists():
            # A run that is cut short, or another one beside it, must not find half of a model.
            shutil.rmtree(draft := folder.with_name(f"draft-{os.getpid()}"), ignore_errors=True)
            draft.mkdir(parents=True)
            if failure := self._do("make", family, draft, []):
                raise SystemExit(f"no {family} could be made: {failure}")
            if not folder.exists():
                draft.rename(folder)
        return folder

    def failure_to_start(self, family: str, model: Path, arguments: list[str]) -> str:
        """This is empty if the engine starts."""
        key = digest(self._kind, self.packages, arguments, model=model)
        memory = self._work / "verdicts" / key
        if not memory.exists():
            memory.parent.mkdir(exist_ok=True)
            memory.write_text(self._do("start", family, model, arguments))
        return memory.read_text()
