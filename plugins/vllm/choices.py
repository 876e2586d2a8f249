"""What vLLM's parser takes, with the choices that it checks only later."""

from __future__ import annotations

import argparse
import ast
import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from archreg_worker.options import options_of, report_options
from archreg_worker.rehearsal import Rehearsal

from .internals import find, find_or_none
from .lora_adapters import rank_limits
from .parsers import reasoning_parsers, tool_parsers

_REGISTRIES: dict[str, Callable[[], Iterable[Any]]] = {
    "--quantization": lambda: find("QUANTIZATION_METHODS", "model_executor.layers.quantization"),
    "--load-format": lambda: find_or_none("_LOAD_FORMAT_TO_MODEL_LOADER"),
    "--attention-backend": lambda: find_or_none("AttentionBackendEnum").__members__,
    "--tool-call-parser": tool_parsers,
    "--reasoning-parser": reasoning_parsers,
    "--max-lora-rank": rank_limits,
}


def _in_help(parser: argparse.ArgumentParser) -> dict[str, list[str]]:
    """Where a plugin may add a value, the parser takes any, and shows vLLM's own as a list."""
    lists = {}
    for action in parser._actions:
        if str(action.metavar).startswith("['"):
            with contextlib.suppress(ValueError, SyntaxError):
                lists[action.option_strings[0]] = ast.literal_eval(str(action.metavar))
    return lists


def report_parser(rehearsal: Rehearsal, parser: argparse.ArgumentParser) -> None:
    report_options(rehearsal, parser, _in_help(parser))


def report_registries(rehearsal: Rehearsal, parser: argparse.ArgumentParser) -> None:
    """These take imports, so they are for a refusal of an option that the launch has."""
    typed = {word.partition("=")[0].replace("_", "-") for word in rehearsal.arguments}
    choices = {}
    for action in parser._actions:
        name = next(iter(action.option_strings), "")
        if name in _REGISTRIES and not action.choices and typed & set(action.option_strings):
            with contextlib.suppress(Exception):  # The refusal stands without them.
                choices[name] = list(_REGISTRIES[name]())
    for option in options_of(parser, choices):
        if option.split()[0].split(",")[0] in choices:
            rehearsal.note("option", option)
