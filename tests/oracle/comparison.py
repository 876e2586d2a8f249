"""Asks archreg about the cases, and holds its answers against the engine's."""

from __future__ import annotations

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from .answers import Answer, check, markdown_table
from .cases import SOUND, Case
from .engines import is_hosts_fault

_FAULTS = ("sound refused", "refused passed")
_DOUBTS = ("sound not judged", "refused not judged", "false warnings")
_COLUMNS = ("cases", "sound", *_FAULTS, *_DOUBTS, "no verdict")


def ask_archreg(command: Sequence[str], cases: Sequence[Case]) -> dict[Case, Answer]:
    """Cases with the same arguments share a command, and so one import of the engine."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.arguments].append(case)
    answers: dict[Case, Answer] = {}
    for arguments, group in groups.items():
        answers.update(zip(group, check(command, [case.model for case in group], arguments)))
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
    return markdown_table(head, [tally.row() for tally in tallies])
