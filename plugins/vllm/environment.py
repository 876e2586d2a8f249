"""The VLLM_* variables that a real start reads, judged by vLLM's own readers."""

from __future__ import annotations

import os
import re
import traceback

from archreg_worker.evidence import chain_of
from archreg_worker.rehearsal import Rehearsal

from .internals import variables

# Older versions read a variable only where they use it. Every start of theirs uses these.
_ALWAYS_READ = ("VLLM_PORT", "VLLM_HTTP_TIMEOUT_KEEP_ALIVE")
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://\S+:\d+")


class VariableError(Exception):
    """vLLM's own error often holds only the value."""


def read_variables(rehearsal: Rehearsal) -> None:
    """Newer versions read them all once the engine is up. By then, vLLM has set some itself."""
    envs = variables()
    reads_all = hasattr(envs, "enable_envs_cache")
    # Some default to the value of another, which is then the one to name.
    for name in sorted(envs.environment_variables, key=lambda each: each not in os.environ):
        try:
            getattr(envs, name)
        except Exception:
            if reads_all or name in _ALWAYS_READ:
                raise
            if name in os.environ:
                reason = f"vLLM refuses the value of {name} wherever this version goes on to use it"
                rehearsal.leave_unjudged("config", reason)


def variable_behind(error: BaseException) -> VariableError | None:
    """What to raise instead, if it came of reading a variable that is set."""
    if isinstance(error, VariableError):
        return None
    for each in chain_of(error):
        for frame, _ in reversed(list(traceback.walk_tb(each.__traceback__))):
            place = (frame.f_globals.get("__name__"), frame.f_code.co_name)
            name = frame.f_locals.get("name") if place == ("vllm.envs", "__getattr__") else None
            if name and name in os.environ:
                return _worded(name, os.environ[name], each)
    return None


def _worded(name: str, value: str, error: BaseException) -> VariableError:
    if name.endswith("_PORT") and _SERVICE_LINK.fullmatch(value):
        service = name.removesuffix("_PORT").lower().replace("_", "-")
        worded = VariableError(f"{name}={value} is the address of the Service {service}")
    else:
        worded = VariableError(f"{name}={value!r} is refused: {error}")
    worded.__cause__ = error
    return worded
