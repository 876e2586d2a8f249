"""The environment that the engine was started in: the one that a shell warms a cache in."""

from __future__ import annotations

import json
import os
from pathlib import Path

# These take effect as a process starts, and are in the cache's key. Importing vLLM changes some:
# OpenCV adds to LD_LIBRARY_PATH, and the CPU platform to LD_PRELOAD.
_STEERING = ("LD_", "OPENSSL_", "GLIBC_TUNABLES", "MALLOC_", "MKL_THREADING")

# Hands the first process's values to the engine's others, which start with the changed ones.
_HANDED_DOWN = "ARCHREG_VLLM_LAUNCH"


def remember() -> None:
    """To be called early: setproctitle, which the engines use, overwrites what is read here."""
    if _HANDED_DOWN not in os.environ:
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        pairs = (entry.partition("=") for entry in entries if entry.startswith(_STEERING))
        os.environ[_HANDED_DOWN] = json.dumps({name: value for name, _, value in pairs})


def restored() -> dict[str, str]:
    at_launch: dict[str, str] = json.loads(os.environ.get(_HANDED_DOWN, "{}"))
    others = {name: value for name, value in os.environ.items() if not name.startswith(_STEERING)}
    others.pop(_HANDED_DOWN, None)
    return others | at_launch
