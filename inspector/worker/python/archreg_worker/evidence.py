"""Raw facts about an exception, which diagnosis/exception_analysis.cpp makes sense of."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import itertools
import linecache
import os
import re
import sys
import traceback

from .shadows import copies_of

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_MOST_FRAMES = 200


def chain_of(error: BaseException) -> list[BaseException]:
    """The exception and those behind it, innermost last."""
    chain = [error]
    while len(chain) < 16:
        last = chain[-1]
        behind = last.__cause__ or (None if last.__suppress_context__ else last.__context__)
        if behind is None or behind in chain:
            break
        chain.append(behind)
    return chain


def _message(error: BaseException) -> str:
    # A SyntaxError's own line comes after the indented source, and notes come after that.
    lines = traceback.format_exception_only(type(error), error)
    text = "".join(itertools.dropwhile(lambda line: line.startswith(" "), lines))
    return text.strip().encode(errors="replace").decode()[:4000]


def _frames(error: BaseException) -> list[dict[str, str]]:
    places = [
        (frame.f_code.co_filename, line, frame.f_code.co_name, str(frame.f_globals.get("__name__")))
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    del places[1:-_MOST_FRAMES]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((str(error.filename), error.lineno or 0, "<module>", ""))
    frames = [
        {"file": file, "line": str(line), "function": function, "module": module}
        for file, line, function, module in places
    ]
    if frames:
        frames[-1]["code"] = linecache.getline(places[-1][0], places[-1][1] or 0).strip()[:300]
    return frames


def _raised(error: BaseException) -> dict[str, object]:
    link = "none" if error.__context__ is None or error.__suppress_context__ else "context"
    facts: dict[str, object] = {
        "link": link if error.__cause__ is None else "cause",
        "message": _message(error),
        "frames": _frames(error),
    }
    if isinstance(error, ImportError):
        facts |= {"module": str(error.name or ""), "path": str(error.path or "")}
    return facts


def _modules_named(error: BaseException) -> list[str]:
    if not isinstance(error, (ImportError, AttributeError)):
        return []
    names = re.findall(r"\b(?:from(?= ')|module(?: named)?) '?(\w[\w.]*)", _message(error))
    return [*names, str(error.name)] if isinstance(error, ImportError) and error.name else names


def _module(name: str, error: BaseException) -> dict[str, object]:
    package = name.partition(".")[0]
    copies = copies_of(package)
    loaded = getattr(error, "obj", sys.modules.get(name))
    version = ""
    # Reading metadata imports more, and imports are what is broken here.
    with contextlib.suppress(Exception):
        version = str(getattr(sys.modules.get(package), "__version__", ""))
    with contextlib.suppress(Exception):
        version = str(importlib.metadata.version(package))
    return {
        "is_installed": bool(copies) or sys.modules.get(package) is not None,
        "is_standard": package in getattr(sys, "stdlib_module_names", ())
        or any(each.startswith(_STANDARD_LIBRARY) and "-packages" not in each for each in copies),
        "is_stand_in": loaded is not None and getattr(loaded, "__spec__", None) is None,
        "version": version,
    }


def _requirements(engine: str) -> list[str]:
    """Those of the engine's distribution, whose name may go on, as with "-cpu"."""
    requirements: list[str] = []
    with contextlib.suppress(Exception):
        for each in importlib.metadata.distributions():
            if (each.metadata["Name"] or "").lower().replace("-", "_").startswith(engine.lower()):
                requirements += each.requires or ()
    return requirements


def _refused_digests(error: ValueError) -> list[str]:
    """Those that the policy refuses, and that the message or the code on the stack names."""
    text = _message(error)
    for frame, _ in traceback.walk_tb(error.__traceback__):
        text += f" {frame.f_code.co_names} {frame.f_code.co_consts}"
    refused = []
    for name in ("md5", "sha1", "blake2b", "blake2s", "sha256"):
        try:
            getattr(hashlib, name)()
        except ValueError:
            refused.append(name)
    return [name for name in refused if name in text.lower()]


def facts_about(error: BaseException, engine: str) -> dict[str, object]:
    chain = chain_of(error)[::-1]
    modules = {name: _module(name, each) for each in chain for name in _modules_named(each)}
    refusals = [each for each in chain if isinstance(each, ValueError)]
    return {
        "chain": [_raised(each) for each in chain],
        "standard_library": _STANDARD_LIBRARY,
        "modules": modules,
        "engine_requirements": _requirements(engine) if modules and engine else [],
        "refused_digests": [name for each in refusals for name in _refused_digests(each)],
    }
