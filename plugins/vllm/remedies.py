"""Finds the values that would do for a refused argument, by asking vLLM about others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from archreg_worker.rehearsal import Rehearsal

_SIZES = ("tensor_parallel_size", "pipeline_parallel_size", "decode_context_parallel_size")
_USUAL_SIZES = (2, 3, 4, 6, 8)


def either(values: Sequence[object]) -> str:
    *others, last = map(str, values)
    return f"{', '.join(others)} or {last}" if others else last


def blame_an_argument(rehearsal: Rehearsal, options: Any, attempt: Callable[..., Any]) -> None:
    """`attempt(**changes)` repeats what was refused. It gives the config, or None on failure."""
    for name in _SIZES:
        given = getattr(options, name, 1)
        if given != 1 and attempt(**{name: 1}):
            sizes = [size for size in _USUAL_SIZES if size != given and attempt(**{name: size})]
            rehearsal.note("argument", f"--{name.replace('_', '-')} {given}")
            rehearsal.note("values", either([1, *sizes]))
            return
    given = options.max_model_len
    if given is not None and (config := attempt(max_model_len=None)):
        rehearsal.note("argument", f"--max-model-len {given}")
        if config.model_config.max_model_len < given:
            rehearsal.note("values", f"at most {config.model_config.max_model_len}")
