"""Finds the parser that a tokenizer cannot serve, and those that would do in its place."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from archreg_worker.rehearsal import Rehearsal, own_trouble_behind

from . import versions
from .internals import find

_MARKER = re.compile(r"[<\[]\S{3,40}")
_COMMONEST_FORMAT = "hermes"


@dataclass(frozen=True)
class UnfitParser:
    argument: str
    message: str
    values: str
    change: str  # What to try ahead of those values, if anything.


def _either(values: Sequence[str]) -> str:
    return f"{', '.join(values[:-1])} or {values[-1]}" if len(values) > 1 else "".join(values)


def _names_in(manager: Any, *tables: str) -> list[str]:
    return sorted({name for table in tables for name in getattr(manager, table, ())})


def tool_parsers() -> list[str]:
    return _names_in(find("ToolParserManager"), "tool_parsers", "lazy_parsers")


def reasoning_parsers() -> list[str]:
    manager = find("ReasoningParserManager", "reasoning")
    return _names_in(manager, "reasoning_parsers", "lazy_parsers")


def _share_in(template: str, parser: object) -> float:
    """Of the markers that a parser looks for, those that the chat template writes."""
    members = {**vars(type(parser)), **getattr(parser, "__dict__", {})}.values()
    markers = {each for each in members if isinstance(each, str) and _MARKER.fullmatch(each)}
    return sum(each in template for each in markers) / max(len(markers), 1)


def _made(kind: Callable[[str], Any], name: str, tokenizer: Any) -> object:
    """The parser, or the exception with which it refuses the tokenizer."""
    try:
        return kind(name)(tokenizer)
    except Exception as error:
        if own_trouble_behind(error):
            raise
        return error


def _fitting(kind: Callable[[str], Any], names: Iterable[str], tokenizer: Any) -> dict[str, float]:
    """Those that take the tokenizer, with their shares in its template. The likeliest is first."""
    template = str(getattr(tokenizer, "chat_template", ""))
    made = {name: _made(kind, name, tokenizer) for name in names}
    shares = {
        name: _share_in(template, parser)
        for name, parser in made.items()
        if not isinstance(parser, Exception)
    }
    return dict(sorted(shares.items(), key=lambda each: (-each[1], each[0] != _COMMONEST_FORMAT)))


def unfit_parser(options: Any, tokenizer: Any) -> UnfitParser | None:
    if options.enable_auto_tool_choice and (given := options.tool_call_parser):
        kind = find("ToolParserManager").get_tool_parser
        if isinstance(error := _made(kind, given, tokenizer), Exception):
            names = list(_fitting(kind, tool_parsers(), tokenizer))
            return UnfitParser(f"--tool-call-parser {given}", str(error), _either(names), "")
    if given := versions.given_reasoning_parser(options):
        kind = find("ReasoningParserManager", "reasoning").get_reasoning_parser
        if isinstance(error := _made(kind, given, tokenizer), Exception):
            shares = _fitting(kind, reasoning_parsers(), tokenizer)
            # Another parser may take all of an answer for reasoning, if the model writes none.
            change = "" if any(shares.values()) else "!--reasoning-parser"
            argument = f"--reasoning-parser {given}"
            return UnfitParser(argument, str(error), _either(list(shares)), change)
    return None


def blame_a_parser(rehearsal: Rehearsal, error: Exception, options: Any, tokenizer: Any) -> None:
    """For a refusal, which may be about something else although a parser is unfit too."""
    unfit = unfit_parser(options, tokenizer)
    if unfit is not None and unfit.message in str(error):
        rehearsal.note("argument", unfit.argument)
        rehearsal.note("values", unfit.values)
        if unfit.change:
            rehearsal.note("try", unfit.change)


def propose_tool_parser(rehearsal: Rehearsal, options: Any) -> None:
    """For a launch that wants tool calls, and names no parser for them."""
    names = [_COMMONEST_FORMAT]
    with contextlib.suppress(Exception):  # The tokenizer's own stage judges it.
        tokenizer = find("cached_get_tokenizer")(options.tokenizer or options.model)
        names = list(_fitting(find("ToolParserManager").get_tool_parser, tool_parsers(), tokenizer))
    for name in names[:2]:
        rehearsal.note("try", f"--tool-call-parser {name}")
