"""Finds the parser that a tokenizer cannot serve, and those that would do in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from archreg_worker.rehearsal import Rehearsal, own_trouble_behind

from . import versions
from .internals import find
from .remedies import either

_MARKER = re.compile(r"[<\[]\S{3,40}")


@dataclass(frozen=True)
class UnfitParser:
    argument: str
    message: str
    values: str


def _names_in(manager: Any, *tables: str) -> Iterable[str]:
    return {name for table in tables for name in getattr(manager, table, ())}


def _share_in(template: str, parser: object) -> float:
    """Of the markers that a parser looks for, those that the chat template writes."""
    members = {**vars(type(parser)), **getattr(parser, "__dict__", {})}.values()
    markers = {each for each in members if isinstance(each, str) and _MARKER.fullmatch(each)}
    return sum(each in template for each in markers) / max(len(markers), 1)


def _unfit(
    flag: str, given: str, names: Iterable[str], make: Callable[[str], object], template: str
) -> UnfitParser | None:
    made: dict[str, object] = {}

    def error_of(name: str) -> Exception | None:
        try:
            made[name] = make(name)
        except Exception as error:
            if own_trouble_behind(error):
                raise
            return error
        return None

    if (error := error_of(given)) is None:
        return None
    fitting = [name for name in sorted(names) if error_of(name) is None]
    fitting.sort(key=lambda name: -_share_in(template, made[name]))
    return UnfitParser(f"{flag} {given}", str(error), either(fitting) if fitting else "")


def unfit_parser(options: Any, tokenizer: Any) -> UnfitParser | None:
    template = str(getattr(tokenizer, "chat_template", ""))
    unfit = None
    if options.enable_auto_tool_choice and options.tool_call_parser:
        tools = find("ToolParserManager")
        unfit = _unfit(
            "--tool-call-parser",
            options.tool_call_parser,
            _names_in(tools, "tool_parsers", "lazy_parsers"),
            lambda name: tools.get_tool_parser(name)(tokenizer),
            template,
        )
    if unfit is None and (given := versions.given_reasoning_parser(options)):
        reasoning = find("ReasoningParserManager", "reasoning")
        unfit = _unfit(
            "--reasoning-parser",
            given,
            _names_in(reasoning, "reasoning_parsers", "lazy_parsers"),
            lambda name: reasoning.get_reasoning_parser(name)(tokenizer),
            template,
        )
    return unfit


def blame_a_parser(rehearsal: Rehearsal, error: Exception, options: Any, tokenizer: Any) -> None:
    """For a refusal, which may be about something else although a parser is unfit too."""
    unfit = unfit_parser(options, tokenizer)
    if unfit is not None and unfit.message in str(error):
        rehearsal.note("argument", unfit.argument)
        rehearsal.note("values", unfit.values)
