"""SGLang's registry skips a model module that fails to import, and its names vanish with it."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType

REGISTRY = "sglang.srt.models.registry"


@contextlib.contextmanager
def recording_failures(failures: dict[str, Exception]) -> Iterator[None]:
    """The first failure is kept, since a module that was half imported fails otherwise later."""
    stock = importlib.import_module

    def import_module(name: str, package: str | None = None) -> ModuleType:
        try:
            return stock(name, package)
        except Exception as error:
            if sys._getframe(1).f_globals.get("__name__") == REGISTRY:
                failures.setdefault(name, error)
            raise

    importlib.import_module = import_module
    try:
        yield
    finally:
        importlib.import_module = stock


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
