"""A refusal with its fix, and `fit`, each beside a first `check` that searches for nothing."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import shared_cases
from measure import ARCHREG, ENGINES, SOURCE, Command, compare

FIVE_DEVICES = [f"--device={name}" for name in ("T4", "L4", "L40S", "A100-80GB", "H100")]


def _first_time(words: Command, wanted: str) -> float:
    shutil.rmtree("cache", ignore_errors=True)
    start = time.perf_counter()
    printed = subprocess.run([ARCHREG, *words], stdout=subprocess.PIPE, check=False).stdout
    taken = time.perf_counter() - start
    if wanted not in json.dumps(json.loads(printed)):
        raise RuntimeError(f"{words} gave no {wanted}: {printed!r}")
    return taken


def _beside_check(engine: str, model: Path, launches: dict[str, str], rounds: int) -> None:
    common: Command = ["--json", "--engine", engine, model]
    works: dict[str, tuple[Command, str]] = {
        "check": (["check", *common, "--device", "H100"], '"verdict": "starts"'),
        "fit over five devices": (["fit", *common, *FIVE_DEVICES], '"proven": true'),
    }
    for label, line in launches.items():
        works[f"fix for {label}"] = (["check", *common, *line.split()], '"outcome": "found"')
    times = [[_first_time(*work) for work in works.values()] for _ in range(rounds)]
    plain, *others = (statistics.median(each) for each in zip(*times))
    # The first run may have had to read the engine from the disk.
    plain = min(plain, _first_time(*works["check"])) if rounds == 1 else plain
    for label, taken in zip(list(works)[1:], others):
        compare(f"{engine.partition('=')[0]}, {label}", taken, "a first check", plain)


def fixes() -> None:
    tests = SOURCE / "tests/python"
    folder = shared_cases.module_in(tests, "real_shapes").llama_8b(Path("8b"))
    launches = {
        "a slip": "--device H100 -- --max-model-lenght 8192",
        "memory": "--device L4",
        "three faults": "--device L4 -- --dtype bf16 -tp 3 --max-model-len 200000",
    }
    _beside_check(f"vllm={ENGINES / 'vllm-newest'}", folder, launches, 1)
    launches = {
        "a slip": "--device H100 -- --context-lenght 8192",
        "memory": "--device L4 -- --mem-fraction-static 0.6",
    }
    _beside_check(f"sglang={ENGINES / 'sglang'}", folder, launches, 1)
    gguf = shared_cases.cases().large_models(Path())[0]
    launches = {
        "a slip": "--device H100 -- --ctx-sise 8192",
        "memory": "--device H100 -- --fit off -ngl 999",
    }
    _beside_check(f"llama.cpp={ENGINES / 'llama.cpp-9222'}", gguf, launches, 11)
