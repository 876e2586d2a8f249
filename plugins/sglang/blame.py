"""Names the argument or the variable at fault, where SGLang's error does not."""

from __future__ import annotations

import ast
import contextlib
import json
import linecache
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from archreg_worker.evidence import chain_of
from archreg_worker.patches import wrap
from archreg_worker.rehearsal import NotJudgedError, own_trouble_behind

# Their callers show what was divided.
_HELPERS = ("divide", "ensure_divisibility")


class ArgumentError(Exception):
    """Its text starts with the flag or the variable that is at fault."""


def flag_of(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def failed_test(error: Exception) -> str:
    """The source of the assertion, the call or the condition that led to the error."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(each for each in reversed(frames) if each.name not in _HELPERS)
    line = frame.lineno or 0
    tree = ast.parse("".join(linecache.getlines(frame.filename)))
    around = [
        each
        for each in ast.walk(tree)
        if isinstance(each, ast.stmt) and each.lineno <= line <= (each.end_lineno or 0)
    ]
    if around and isinstance(around[-1], ast.Raise):
        around.pop()
    if not around or not isinstance(around[-1], (ast.Assert, ast.If, ast.Assign, ast.Return)):
        return ""
    return ast.unparse(getattr(around[-1], "test", around[-1]))


def _is_named_in(value: str, error: BaseException) -> bool:
    """A module that the launch itself names is the user's own, and no package to install."""
    return isinstance(error, ModuleNotFoundError) and bool(error.name) and str(error.name) in value


@contextlib.contextmanager
def blaming(culprit: str, value: object = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, NotJudgedError) or own_trouble_behind(error):
            raise
        is_own_module = any(_is_named_in(str(value), each) for each in chain_of(error))
        failure = ArgumentError(f"{culprit} fails with {type(error).__name__}: {error}")
        raise failure from (None if is_own_module else error)


@contextlib.contextmanager
def blaming_json(arguments: Sequence[str]) -> Iterator[None]:
    """Some values pass the parser as text, and are decoded much later."""
    try:
        yield
    except json.JSONDecodeError as error:
        for before, word in zip(["", *arguments], arguments):
            flag, _, value = word.partition("=") if word.startswith("--") else (before, "", word)
            if value == error.doc and flag.startswith("--"):
                raise ArgumentError(f"{flag} is not JSON: {error}") from error
        raise


def blame_calls(owner: Any, name: str, culprit: str) -> None:
    def call(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with blaming(culprit):
            return real(*arguments, **options)

    wrap(owner, name, call)
