"""Chooses the cases, writes their models, and gets each one's verdict from the real engine."""

from __future__ import annotations

import importlib
import itertools
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from .damages import ARGUMENTS, DAMAGES
from .engines import PythonEngine, digest
from .families import FAMILIES

SOUND = "sound"
_USUAL_ARGUMENTS = {"vllm": ["--enforce-eager"], "transformers": []}


@dataclass(frozen=True)
class Case:
    family: str
    damage: str
    detail: str
    model: Path
    arguments: tuple[str, ...]
    failure: str  # What the real engine said. It is empty if the engine started.


def _gguf_cases() -> Any:
    return importlib.import_module(".gguf_cases", __package__)


def families_of(kind: str) -> list[str]:
    if kind == "llama.cpp":
        return list(_gguf_cases().FAMILIES)
    return [name for name, family in FAMILIES.items() if kind != "vllm" or family.is_for_vllm]


def _plan(families: Sequence[str], damages: Sequence[str], seed: int) -> Iterator[tuple[str, str]]:
    """Each family sound, and then rounds in which each family gets a damage that it has not had.

    A family's damages depend only on its name and the seed, so that fewer families, or a lower
    count, give some of the same cases.
    """
    orders = {name: Random(f"{seed} {name}").sample(damages, len(damages)) for name in families}
    yield from ((family, SOUND) for family in families)
    for turn, family in itertools.product(range(len(damages)), families):
        yield family, orders[family][turn]


def hub_cases(
    kind: str, engine: PythonEngine, maker: PythonEngine, families: list[str], seed: int, work: Path
) -> Iterator[Case]:
    sound = {family: maker.sound_model(family) for family in families}
    if maker is not engine:
        maker.close()
    for family, damage in _plan(families, [*DAMAGES, *ARGUMENTS[kind]], seed):
        model = work / kind / f"{family}-{damage}-{seed}"
        shutil.rmtree(model, ignore_errors=True)
        shutil.copytree(sound[family], model)
        random = Random(f"{seed} {family} {damage}")
        detail = DAMAGES[damage](model, random) if damage in DAMAGES else ""
        if detail is not None:
            arguments = _USUAL_ARGUMENTS[kind] + ARGUMENTS[kind].get(damage, [])
            failure = engine.failure_to_start(family, model, arguments)
            yield Case(family, damage, detail, model, tuple(arguments), failure)


def gguf_cases(prefix: Path, families: list[str], seed: int, work: Path) -> Iterator[Case]:
    source = _gguf_cases()
    for family, damage in _plan(families, list(source.DAMAGES)[1:], seed):
        folder = work / "llama.cpp" / f"{family}-{damage}-{seed}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        model, arguments = source.make(family, damage, seed, folder)
        memory = work / "verdicts" / digest(prefix, arguments, model=folder)
        if not memory.exists():
            memory.parent.mkdir(exist_ok=True)
            memory.write_text("" if source.really_starts(prefix, model, arguments) else "refuses")
        yield Case(family, damage, "", Path(model), tuple(arguments), memory.read_text())
