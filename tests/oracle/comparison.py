"""Asks archreg about the cases, and holds its answers against the engine's."""

from __future__ import annotations

import json
import shlex
import subprocess
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cases import SOUND, Case
from .engines import environment, is_hosts_fault

_FAULTS = ("sound refused", "refused passed")
_DOUBTS = ("sound not judged", "refused not judged", "false warnings")
_COLUMNS = ("cases", "sound", *_FAULTS, *_DOUBTS, "no verdict")


@dataclass(frozen=True)
class Answer:
    verdict: str
    cause: str
    summary: str
    unjudged: str  # The reasons, if some stage was not judged.


def _answer_in(document: dict[str, Any]) -> Answer:
    result = next(iter(document.get("results") or []), document)
    diagnosis = result.get("diagnosis") or document.get("diagnosis") or {}
    rehearsal = result.get("rehearsal") or {"stages": {"rehearsal": "not_judged"}}
    stages = [name for name, state in rehearsal["stages"].items() if state == "not_judged"]
    unjudged = "; ".join(f"{name}: {rehearsal.get('reasons', {}).get(name)}" for name in stages)
    cause, summary = diagnosis.get("cause", ""), diagnosis.get("summary", "")
    return Answer(result["verdict"], cause, summary, unjudged)


def ask_archreg(command: Sequence[str], cases: Sequence[Case]) -> dict[Case, Answer]:
    """Cases with the same arguments share a command, and so one import of the engine."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.arguments].append(case)
    answers: dict[Case, Answer] = {}
    for arguments, group in groups.items():
        models = [str(case.model) for case in group]
        words = [*command, *models, *(["--", *arguments] if arguments else [])]
        done = subprocess.run(words, capture_output=True, text=True, env=environment())
        document = json.loads(done.stdout or "{}")
        if ("models" if len(group) > 1 else "verdict") not in document:
            raise SystemExit(f"archreg gave no answer: {done.stdout}{done.stderr}")
        documents = document["models"] if len(group) > 1 else [document]
        answers.update(zip(group, map(_answer_in, documents)))
    return answers


def disagreement(case: Case, answer: Answer) -> str:
    """The column that counts this case, or nothing if both agree. Sound is what really starts."""
    if is_hosts_fault(case.failure):
        return "no verdict"
    if answer.verdict == "refused":
        return "" if case.failure else "sound refused"
    if answer.verdict == "not_judged" or answer.unjudged:
        return "refused not judged" if case.failure else "sound not judged"
    if case.failure:
        return "refused passed"
    return "false warnings" if case.damage == SOUND and answer.verdict != "starts" else ""


class Tally:
    def __init__(self, kind: str, answers: dict[Case, Answer]) -> None:
        self.kind, self._answers = kind, answers
        self._counts = Counter(disagreement(*pair) for pair in answers.items())
        self._counts["cases"] = len(answers) - self._counts["no verdict"]
        self._counts["sound"] = sum(not case.failure for case in answers)

    def meets_targets(self) -> bool:
        is_faultless = not any(self._counts[fault] for fault in _FAULTS)
        return is_faultless and self._counts["sound not judged"] * 10 < self._counts["sound"]

    def row(self) -> list[str]:
        judged = {case.family for case in self._answers if not is_hosts_fault(case.failure)}
        return [self.kind, str(len(judged)), *(str(self._counts[name]) for name in _COLUMNS)]

    def disagreements(self) -> list[str]:
        return [
            f"- {self.kind}, {column}: `{shlex.join([str(case.model), *case.arguments])}` "
            f"{case.detail}\n"
            f"  - engine: {' '.join(case.failure.split()) or 'starts'}\n"
            f"  - archreg: {answer.verdict} {answer.cause} {answer.summary} {answer.unjudged}"
            for case, answer in self._answers.items()
            if (column := disagreement(case, answer))
        ]

    def save(self, path: Path) -> None:
        rows = [vars(case) | vars(answer) for case, answer in self._answers.items()]
        path.write_text(json.dumps(rows, indent=1, default=str))


def table(tallies: Sequence[Tally]) -> str:
    head = ["Engine", "Families", *(name.capitalize() for name in _COLUMNS)]
    rows = [head, ["---"] * len(head), *(tally.row() for tally in tallies)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
