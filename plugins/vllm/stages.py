"""Tells the limits of the method from vLLM's refusals."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any, cast

from archreg_worker.meta_tensors import limit_of_being_offline, limit_of_meta_tensors
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage

from . import described_gpu, frontend
from .environment import variable_behind


def _out_of_pydantic(error: Exception) -> Exception:
    """vLLM's configs are pydantic's, which keeps their exceptions out of the chain of causes."""
    is_wrapper = type(error).__module__.startswith("pydantic") and hasattr(error, "errors")
    problems = cast(Any, error).errors() if is_wrapper else []
    inner = problems[0].get("ctx", {}).get("error") if problems else None
    return _out_of_pydantic(inner) if isinstance(inner, Exception) else error


def _with_its_subject(error: Exception) -> Exception:
    """transformers looks a kind of RoPE up in a table, and its KeyError holds only the key."""
    line = traceback.extract_tb(error.__traceback__)[-1].line if error.__traceback__ else ""
    if not isinstance(error, KeyError) or "ROPE_INIT_FUNCTIONS[" not in (line or ""):
        return error
    worded = ValueError(f"Unknown RoPE scaling type {error.args[0]}")
    worded.__cause__ = error
    return worded


def _limit_behind(error: Exception, folder: str) -> NotJudgedError | None:
    if limit := limit_of_meta_tensors(error) or limit_of_being_offline(error):
        return limit
    if frontend.lacks_processor(folder) and frontend.came_from_processor(error):
        return NotJudgedError("this model needs its processor, whose files are absent")
    return None


@contextlib.contextmanager
def stage(rehearsal: Rehearsal, name: Stage, part: str = "") -> Iterator[None]:
    """`part` is the adapter or draft model that a refusal in here would be about."""
    rehearsal.note("part", part)
    # The memory stage has a simulated GPU to put tensors on.
    with rehearsal.stage(name), described_gpu.without_device(redirects=name != "memory"):
        try:
            yield
        except Exception as error:
            cause = _with_its_subject(_out_of_pydantic(error))
            cause = variable_behind(cause) or cause
            limit = _limit_behind(cause, rehearsal.model)
            if limit is not None and limit is not error:
                raise limit from error
            if cause is not error:
                raise cause from cause.__cause__
            raise
    rehearsal.note("part", "")
