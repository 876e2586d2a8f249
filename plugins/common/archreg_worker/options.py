"""Tells the search for a fix what an engine's parser takes."""

from __future__ import annotations

import argparse
import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .rehearsal import Rehearsal

_COUNTS: dict[object, str] = {None: "1", argparse.REMAINDER: "*", argparse.PARSER: "+"}
_NEGATION = "--no-"


def _spellings(action: argparse.Action) -> Iterator[list[str]]:
    """One action may hold a switch and its negation, which are not names of each other."""
    names = sorted(action.option_strings, key=lambda name: not name.startswith("--"))
    negations = [
        name
        for name in names
        if name.startswith(_NEGATION) and f"--{name.removeprefix(_NEGATION)}" in names
    ]
    yield from filter(None, ([name for name in names if name not in negations], negations))


def _words(choices: Iterable[Any]) -> Iterator[str]:
    for choice in choices:
        word = str(choice.value if isinstance(choice, enum.Enum) else choice)
        if choice is not None and word.split() == [word] and "," not in word:
            yield word


def options_of(
    parser: argparse.ArgumentParser, choices: Mapping[str, Iterable[Any]] | None = None
) -> Iterator[str]:
    """Each as `NAMES COUNT [CHOICES]`."""
    for action in parser._actions:
        count = _COUNTS.get(action.nargs, str(action.nargs))
        for names in _spellings(action):
            known = (choices or {}).get(names[0]) or action.choices or ()
            yield f"{','.join(names)} {count} {','.join(dict.fromkeys(_words(known)))}".strip()


def report_options(
    rehearsal: Rehearsal,
    parser: argparse.ArgumentParser,
    choices: Mapping[str, Iterable[Any]] | None = None,
) -> None:
    """Call this once. `choices` has those that the engine checks later, by first long name."""
    for option in options_of(parser, choices):
        rehearsal.note("option", option)
