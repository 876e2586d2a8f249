"""Tells the search for a fix what an engine's parser takes."""

from __future__ import annotations

import argparse
import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .rehearsal import Rehearsal

_COUNTS: dict[object, str] = {None: "1", argparse.REMAINDER: "*", argparse.PARSER: "+"}


def _spellings(action: argparse.Action, names: list[str]) -> Iterator[list[str]]:
    """One action may hold a switch and its negation, which are not names of each other."""
    names = sorted(names, key=lambda name: not name.startswith("--"))
    negations = {f"--no-{name.removeprefix('--')}" for name in names}
    negations.update(getattr(action, "negative_option_strings", ()))
    for is_negation in (False, True):
        if spelling := [name for name in names if (name in negations) == is_negation]:
            yield spelling


def _words(choices: Iterable[Any]) -> Iterator[str]:
    for choice in choices:
        word = str(choice.value if isinstance(choice, enum.Enum) else choice)
        if choice is not None and word.split() == [word] and "," not in word:
            yield word


def options_of(
    parser: argparse.ArgumentParser, choices: Mapping[str, Iterable[Any]] | None = None
) -> Iterator[str]:
    """Each as `NAMES COUNT [CHOICES]`."""
    # This table also has the names that an action hides from the help.
    accepted: dict[argparse.Action, list[str]] = {}
    for name, action in parser._option_string_actions.items():
        accepted.setdefault(action, []).append(name)
    for action, all_names in accepted.items():
        count = _COUNTS.get(action.nargs, str(action.nargs))
        for names in _spellings(action, all_names):
            known = (choices or {}).get(names[0]) or action.choices or ()
            yield f"{','.join(names)} {count} {','.join(dict.fromkeys(_words(known)))}".strip()


def report_options(
    rehearsal: Rehearsal,
    parser: argparse.ArgumentParser,
    choices: Mapping[str, Iterable[Any]] | None = None,
) -> None:
    """`choices` has those that the engine checks later, by the option's first long name."""
    for option in options_of(parser, choices):
        rehearsal.note("option", option)
