"""Whether requests get through the middleware that a launch names."""

from __future__ import annotations

import importlib
import traceback
from collections.abc import Sequence

from archreg_worker.chat import Body
from archreg_worker.evidence import chain_of
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from .api_server import ApiServer


def require_members(names: Sequence[str]) -> None:
    """vLLM's own error for a name that its module lacks reads like a conflict of versions."""
    for name in names:
        module, _, member = name.rpartition(".")
        if not module or not hasattr(importlib.import_module(module), member):
            raise ValueError(f"Invalid middleware {name}. No module has that member.")


def _raiser_of(error: Exception, names: Sequence[str]) -> str | None:
    """The innermost of these whose module the error came through."""
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    modules = (frame.f_globals.get("__name__") for frame, _ in frames)
    return next((name for at in modules for name in names if name.rpartition(".")[0] == at), None)


def passes(
    rehearsal: Rehearsal,
    server: ApiServer,
    names: Sequence[str],
    path: str,
    body: Body | None = None,
) -> bool:
    """An error in vLLM's own middleware is raised, since no probe of that server would pass."""
    try:
        server.send(path, body)
    except Exception as error:
        if (name := _raiser_of(error, names)) is None:
            raise
        if any(isinstance(each, OSError) for each in chain_of(error)):
            raise NotJudgedError(f"{name} needs what only a real start has ({error})") from error
        # To turn a stranger away is what much middleware is for.
        if getattr(error, "status_code", 500) >= 500:
            reason = f"{path} raises {type(error).__name__}: {error}"
            rehearsal.report_serving(
                "argument" if body else "probe", f"--middleware {name}", reason
            )
            return False
    return True
