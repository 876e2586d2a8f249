"""Optional packages, which transformers asks for only when a class is used."""

from __future__ import annotations

import importlib
import re
import sys
import traceback
from collections.abc import Iterable
from typing import Any

_PACKAGES = {"vision": "PIL", "speech": "torchaudio", "protobuf": "google.protobuf"}


def _import_each(backends: Iterable[object]) -> None:
    """transformers only says in prose what is missing. A real import tells which, and why."""
    for backend in backends:
        package = re.split(r"[<>=]", str(getattr(backend, "package_name", backend)))[0]
        importlib.import_module(_PACKAGES.get(package, package))


def refuse_placeholder(model: Any) -> None:
    """Where a package is missing, transformers gives a placeholder that fails only when used."""
    backends = vars(model).get("_backends") if isinstance(model, type) else None
    if backends is not None:
        _import_each(backends)
        model()


def _demand_behind(error: ImportError) -> tuple[str, list[object]]:
    """If requires_backends raised this: the package that called it, and what it asked for."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if len(frames) < 2 or frames[-1].f_code.co_name != "requires_backends":
        return "", []
    return frames[-2].f_globals.get("__package__", ""), frames[-1].f_locals.get("backends", [])


def try_constructor(model: Any) -> None:
    """Raises if the constructor, or that of one of its parts, demands a package that is missing.

    Building every class would triple the time of a scan, so only those are built whose module
    can make such a demand.
    """
    module = sys.modules[model.__module__]
    if "requires_backends" not in vars(module):
        return
    torch: Any = importlib.import_module("torch")
    try:
        with torch.device("meta"):
            model(model.config_class())
    except ImportError as error:
        # What another family's code demands depends on the config, such as on its backbone.
        asker, backends = _demand_behind(error)
        if asker != module.__package__:
            return
        refusal = error
    except Exception:  # Some default configs describe no model, which says nothing of the class.
        return
    else:
        return
    _import_each(backends)
    raise refusal
