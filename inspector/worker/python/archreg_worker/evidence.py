"""Facts about an exception. Which cause they point to is for archreg's rules to say."""

from __future__ import annotations

import hashlib
import importlib.metadata
import linecache
import os
import re
import sys
import traceback

from .shadows import copies_of

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_WORKER = os.path.dirname(os.path.dirname(__file__))
_MOST_FRAMES = 40

# The usual cases in which pip's name for a package is not the name that it is imported by.
_DISTRIBUTIONS = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "pkg_resources": "setuptools",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}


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


def _deciding(chain: list[BaseException]) -> BaseException:
    """The innermost exception that led to the failure, rather than one that was being handled.

    After `try: import a / except ImportError: import b`, what is wrong is whatever broke in b.
    """
    for error in chain:
        if error.__cause__ is None and not _is_rewording(error):
            return error
    return chain[-1]


def _is_rewording(error: BaseException) -> bool:
    """Whether it was raised by the very function that caught the one behind it."""
    behind = None if error.__suppress_context__ else error.__context__
    if behind is None or behind.__traceback__ is None:
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    was_raised_by_hand = not isinstance(error, ImportError) or error.name is None
    return bool(frames) and frames[-1] is behind.__traceback__.tb_frame and was_raised_by_hand


def _message(error: BaseException) -> str:
    text = traceback.format_exception_only(type(error), error)[-1].strip()
    return text.encode(errors="replace").decode()[:4000]


def _frames(error: BaseException) -> list[tuple[str, int, str, str]]:
    """File, line, function and module, innermost last, without the import machinery."""
    frames = [
        (frame.f_code.co_filename, line, frame.f_code.co_name, str(frame.f_globals.get("__name__")))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<frozen importlib", _WORKER))
    ]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 0, "<module>", ""))
    return frames


def _is_standard(file: str) -> bool:
    return file.startswith("<") or (file.startswith(_STANDARD_LIBRARY) and "-packages" not in file)


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirement(engine: str, distribution: str) -> str:
    """What the engine declares that it needs of a distribution, as in "numpy>=1.26"."""
    for candidate in importlib.metadata.distributions() if engine else ():
        if not _normalised(candidate.metadata["Name"] or "").startswith(_normalised(engine)):
            continue
        for line in candidate.requires or ():
            requirement = line.partition(";")[0].strip()
            if _normalised(re.split(r"[^\w.-]", requirement)[0]) == _normalised(distribution):
                return requirement
    return ""


def _installed_version(package: str, distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return str(getattr(sys.modules.get(package), "__version__", ""))


def _what_was_wanted(error: BaseException) -> tuple[str, str]:
    """The module that the exception is about, and the name in it, if it is about one."""
    text = str(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name, ""
    if isinstance(error, ImportError):
        if match := re.match(r"cannot import name '(\w+)' from [a-z ]*'([\w.]+)'", text):
            return match[2], match[1]
    elif isinstance(error, AttributeError) and (
        match := re.match(r"[a-z ]*module '?([\w.]+)'? .*has no attribute '?(\w+)", text)
    ):
        return match[1], match[2]
    return "", ""


def _is_stand_in(error: BaseException, module: str) -> bool:
    """Whether what lacks the name was made in memory, as engines do for a package they cannot use.

    What it lacks says nothing about the installed package.
    """
    lacking = getattr(error, "obj", sys.modules.get(module))
    return lacking is not None and getattr(lacking, "__spec__", None) is None


def _import_facts(error: BaseException, engine: str) -> dict[str, object]:
    module, name = _what_was_wanted(error)
    if not module or (name and _is_stand_in(error, module)):
        return {}
    package = module.partition(".")[0]
    copies = copies_of(package)
    distribution = _DISTRIBUTIONS.get(package, package)
    facts: dict[str, object] = {
        "package": package,
        "wanted": f"{module}.{name}" if name else module,
        "copies": copies,
        "is_installed": bool(copies) or sys.modules.get(package) is not None,
        "is_standard": package in getattr(sys, "stdlib_module_names", ())
        or any(map(_is_standard, copies)),
        "is_circular": "partially initialized" in str(error),
        "distribution": distribution,
    }
    try:
        facts["requirement"] = _requirement(engine, distribution)
        facts["installed_version"] = _installed_version(package, distribution)
    except Exception:  # Reading metadata imports more, and imports are what is broken here.
        return facts
    return facts


def _refused_digest(error: BaseException) -> str:
    """The digest that the exception says was refused, if the policy really does refuse it."""
    text = f"{type(error).__name__} {error}"
    refusal = r"UnsupportedDigestmod|digital envelope|disabled for fips|unsupported hash type"
    if not isinstance(error, ValueError) or not re.search(refusal, text, re.IGNORECASE):
        return ""
    # OpenSSL's message seldom names the digest, but the code that asked for it does.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        text += f" {frame.f_code.co_names} {frame.f_code.co_consts}"
    for name in ("md5", "sha1", "blake2b", "blake2s", "sha256"):
        try:
            getattr(hashlib, name)()
        except ValueError:
            if name in text.lower():
                return name
    return ""


def _caller_facts(own: list[tuple[str, int, str, str]]) -> dict[str, object]:
    """The call from another package that the innermost one refused with a `raise` of its own."""
    if not own or not linecache.getline(*own[-1][:2]).lstrip().startswith("raise "):
        return {}
    refuser = own[-1][3].partition(".")[0]
    for file, line, function, module in reversed(own):
        if (package := module.partition(".")[0]) != refuser:
            return {"caller": f"{file}:{line}", "caller_package": package}
        if function == "<module>":
            break
    return {}


def facts_about(error: BaseException, engine: str) -> dict[str, object]:
    chain = chain_of(error)
    deciding = _deciding(chain)
    frames = _frames(deciding)
    # An inner traceback starts where it was caught; the outer ones hold the way there.
    for outer in reversed(chain[: chain.index(deciding)]):
        frames = _frames(outer)[:-1] + frames
    own = [frame for frame in frames if not _is_standard(frame[0])] or frames
    facts: dict[str, object] = {
        "type": type(deciding).__name__,
        "message": _message(deciding),
        "chain": [_message(each) for each in chain],
        "frames": [f"{file}:{line} in {name}" for file, line, name, _ in frames[-_MOST_FRAMES:]],
        "site": f"{own[-1][0]}:{own[-1][1]}" if own else "",
        "site_package": own[-1][3].partition(".")[0] if own else "",
        "refused_digest": _refused_digest(deciding),
    }
    if isinstance(deciding, ImportError) and deciding.path and ".so" in deciding.path:
        facts["extension"] = deciding.path
    return facts | _caller_facts(own) | _import_facts(deciding, engine)
