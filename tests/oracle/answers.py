"""Runs `archreg check`, and reads its answers."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .engines import environment


@dataclass(frozen=True)
class Answer:
    verdict: str
    cause: str
    summary: str
    unjudged: str  # The reasons, if some stage was not judged.
    serves: str = ""  # What the serving stage found it to serve.


def _answer_in(document: dict[str, Any]) -> Answer:
    result = next(iter(document.get("results") or []), document)
    diagnosis = result.get("diagnosis") or document.get("diagnosis") or {}
    rehearsal = result.get("rehearsal") or {"stages": {"rehearsal": "not_judged"}}
    stages = [name for name, state in rehearsal["stages"].items() if state == "not_judged"]
    unjudged = "; ".join(f"{name}: {rehearsal.get('reasons', {}).get(name)}" for name in stages)
    cause, summary = diagnosis.get("cause", ""), diagnosis.get("summary", "")
    serves = (rehearsal.get("serving") or {}).get("serves", "")
    return Answer(document["verdict"], cause, summary, unjudged, serves)


def check_command(archreg: str, kind: str, prefix: Path) -> list[str]:
    command = [archreg, "check", "--json", "--engine", f"{kind}={prefix}"]
    # Experiments only refine a cause, and each of them would import the engine again.
    command += ["--experiment-budget", "0"]
    # The real starts have a small cache. The default one would not fit a busy host.
    return command + (["--memory-budget", "64GiB"] if kind == "vllm" else [])


def check(
    command: Sequence[str],
    models: Sequence[Path],
    arguments: Sequence[str],
    variables: Mapping[str, str] | None = None,
) -> list[Answer]:
    """The models share one command, and so one import of the engine."""
    words = [*command, *map(str, models), *(["--", *arguments] if arguments else [])]
    variables = {**environment(), **(variables or {})}
    done = subprocess.run(words, capture_output=True, text=True, env=variables)
    document = json.loads(done.stdout or "{}")
    if ("models" if len(models) > 1 else "verdict") not in document:
        raise SystemExit(f"archreg gave no answer: {done.stdout}{done.stderr}")
    return [_answer_in(each) for each in (document["models"] if len(models) > 1 else [document])]


def markdown_table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
