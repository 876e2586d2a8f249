"""The drop-in: gives an unmodified SGLang the cause of a model that its registry has dropped.

SGLang calls `install` as one of its general plugins. ARCHREG_SGLANG=0 turns it off.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import launch_environment
from .drop_ins import ask_this_engine, is_turned_off, warn_of
from .errors import ArchregError, InspectionError, printable

_logger = logging.getLogger("sglang.archreg")
_MODELS = "sglang.srt.models"
# A scheduler fails, and the first process has the last word. This names a file that they share.
_LAST_WORDS = "ARCHREG_SGLANG_LAST_WORDS"


def install() -> None:
    if is_turned_off("ARCHREG_SGLANG"):
        return
    launch_environment.remember()
    hooks = importlib.import_module("sglang.srt.plugins.hook_registry")
    register, kinds = hooks.HookRegistry.register, hooks.HookType
    register("sglang.srt.model_loader.utils.get_model_architecture", _resolve, kinds.AROUND)
    if _LAST_WORDS not in os.environ:
        file = os.memfd_create("archreg-last-words")
        os.environ[_LAST_WORDS] = f"/proc/{os.getpid()}/fd/{file}"
        speak = functools.partial(_say_last_words, file)
        register("sglang.srt.utils.common.kill_process_tree", speak, kinds.BEFORE)


def _say_last_words(file: int, *_: object, **__: object) -> None:
    if words := os.pread(file, 1 << 16, 0):
        os.ftruncate(file, 0)
        print(words.decode(errors="replace"), file=sys.stderr, flush=True)
        logging.disable()  # It would still log that it ends its processes.


@functools.cache
def _failure_of(name: str) -> InspectionError | None:
    environment = launch_environment.restored()
    environment.pop(_LAST_WORDS, None)
    try:
        answer = ask_this_engine("sglang", name, environment)
    except ArchregError as error:
        _logger.warning("archreg is out of action: %s", printable(str(error)))
        return None
    diagnosis = answer.diagnosis
    if diagnosis is None or answer.status not in ("failed", "undetermined"):
        return None
    return (
        None if diagnosis.evidence.get("unrecognised_engine") else InspectionError(name, diagnosis)
    )


def _may_be_dropped(name: str) -> bool:
    """Asking archreg imports SGLang once more, which a sound start must not wait for."""
    for folder in importlib.import_module(_MODELS).__path__:
        for module in pkgutil.iter_modules([folder]):
            path = Path(folder, f"{module.name}.py")
            is_absent = f"{_MODELS}.{module.name}" not in sys.modules and path.is_file()
            if is_absent and name.encode() in path.read_bytes():
                return True
    return False


@functools.cache
def _warn_of_fallback(name: str) -> None:
    if _may_be_dropped(name) and (failure := _failure_of(name)):
        warn_of(failure.diagnosis, _logger)


def _resolve(stock: Callable[[Any], tuple[Any, str]], model_config: Any) -> tuple[Any, str]:
    names = [str(name) for name in getattr(model_config.hf_config, "architectures", None) or ()]
    try:
        model, resolved = stock(model_config)
    except ValueError:
        failure = next(filter(None, map(_failure_of, filter(str.isidentifier, names))), None)
        if failure is None:
            raise
        with contextlib.suppress(OSError):
            Path(os.environ[_LAST_WORDS]).write_text(str(failure), "utf-8")
        raise InspectionError(failure.architecture, failure.diagnosis) from None
    # Its Transformers backend may stand in for a dropped model, and that start goes on.
    for name in names if resolved not in names else ():
        _warn_of_fallback(name)
    return model, resolved
