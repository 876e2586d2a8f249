"""For steps that read one argument or variable, and whose errors do not name it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from archreg_worker.evidence import chain_of
from archreg_worker.patches import wrap
from archreg_worker.rehearsal import NotJudgedError, own_trouble_behind


class ArgumentError(Exception):
    """Its text starts with the flag or the variable that is at fault."""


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


def blame_calls(owner: Any, name: str, culprit: str) -> None:
    def call(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        with blaming(culprit):
            return real(*arguments, **options)

    wrap(owner, name, call)
