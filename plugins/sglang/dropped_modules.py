"""SGLang's registry skips a model module that fails to import, and its names vanish with it."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

from archreg_worker.patches import wrap

REGISTRY = "sglang.srt.models.registry"


@contextlib.contextmanager
def recording_imports(outcomes: dict[str, Exception | None]) -> Iterator[None]:
    """The first failure is kept, since a module that was half imported fails otherwise later."""

    def import_module(real: Any, name: str, package: str | None = None) -> Any:
        # The frame above this one is the patch's own.
        if sys._getframe(2).f_globals.get("__name__") != REGISTRY:
            return real(name, package)
        outcomes.setdefault(name, None)
        try:
            return real(name, package)
        except Exception as error:
            outcomes[name] = outcomes[name] or error
            raise

    with wrap(importlib, "import_module", import_module):
        yield


def names_in(module: str) -> list[str] | None:
    """The classes in its EntryClass, read from its source. None if that does not tell."""
    spec = importlib.util.find_spec(module)
    try:
        with open(spec.origin if spec and spec.origin else "", "rb") as source:
            nodes = list(ast.walk(ast.parse(source.read())))
    except (OSError, SyntaxError, ValueError):
        return None
    # SGLang registers a class under its own name, whatever it was imported as.
    aliases = (each for each in nodes if isinstance(each, ast.alias))
    own_names = {each.asname or each.name: each.name for each in aliases}
    mentions = [each for each in nodes if isinstance(each, ast.Name) and each.id == "EntryClass"]
    values = [
        each.value for each in nodes if isinstance(each, ast.Assign) and each.targets[0] in mentions
    ]
    items = [item for each in values for item in getattr(each, "elts", [each])]
    names = [own_names.get(item.id, item.id) for item in items if isinstance(item, ast.Name)]
    is_plain = len(values) == len(mentions) and len(names) == len(items)
    return names if is_plain and "EntryClass" not in own_names else None
