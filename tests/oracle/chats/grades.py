"""Holds archreg's answers against the first chats. README.md describes the columns."""

from __future__ import annotations

from ..answers import Answer
from .first_chat import ANSWERS, NO_START, NO_VERDICT, Outcome
from .launches import HARMLESS, UNSEEN

FAULTS = ("sound flagged", "failing passed", "not judged")
DISAGREEMENTS = (*FAULTS, "wrong verdict", "wrong cause")
COLUMNS = ("cases", "sound", "failing", *DISAGREEMENTS)
COLUMNS += ("unseen", "survived", "survived flagged", NO_VERDICT)


def columns_of(causes: tuple[str, ...], outcome: Outcome, answer: Answer) -> list[str]:
    """All that count a case. Its damage's causes say nothing of whether it fails."""
    if outcome.kind == NO_VERDICT:
        return [NO_VERDICT]
    has_failed = outcome.kind != ANSWERS
    kind = "failing" if has_failed else "sound" if HARMLESS in causes else "survived"
    if answer.verdict == "not_judged":
        return ["cases", kind, "not judged"]
    if not has_failed:
        return ["cases", kind] + ([] if answer.verdict == "starts" else [f"{kind} flagged"])
    if answer.verdict == "starts":
        return ["cases", kind, "unseen" if UNSEEN in causes else "failing passed"]
    verdict = "refused" if outcome.kind == NO_START else "serves_wrongly"
    errors = {
        "wrong verdict": answer.verdict != verdict,
        "wrong cause": answer.cause not in causes and UNSEEN not in causes,
    }
    return ["cases", kind, *(name for name, is_so in errors.items() if is_so)]
