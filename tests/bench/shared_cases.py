"""The models and logs that the benchmarks share with the tests."""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from measure import SOURCE

SHARED = Path(os.environ.get("ARCHREG_MODELS_DIR", SOURCE.parent / "shared/models")).parent


def module_in(folder: Path, name: str) -> ModuleType:
    sys.path.append(str(folder))
    return importlib.import_module(name)


def cases() -> ModuleType:
    return module_in(SHARED / "rehearsal", "cases")
