"""A launch of a real chat model, and the damages that can be done to one."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Under the names that tools/install-engines has for them.
SMOL, GRANITE, OLMO = "chat-model", "chat-model-granite", "chat-model-olmo"

HARMLESS = "harmless"
UNSEEN = "unseen"  # Only the model's answer shows it, as with weights that are finite and wrong.


@dataclass
class Launch:
    original: Path  # The undamaged model, beside the others.
    engine: Path
    folder: Path  # Holds the model, and whatever else the launch names.
    model: Path
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    request: str = "plain"  # Or "system", "tools", "completion" or "adapter".

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    @contextlib.contextmanager
    def edited(self, name: str) -> Iterator[dict[str, Any]]:
        content = json.loads((self.model / name).read_text())
        yield content
        (self.model / name).write_text(json.dumps(content, indent=1))

    def remove(self, *names: str) -> None:
        for name in names:
            (self.model / name).unlink(missing_ok=True)


@dataclass(frozen=True)
class Damage:
    name: str
    causes: tuple[str, ...]  # Each that is right for it, or else HARMLESS or UNSEEN.
    models: tuple[str, ...]
    apply: Callable[[Launch], None]


class Damages(list[Damage]):
    def __call__(
        self, *causes: str, on: tuple[str, ...] = (SMOL,)
    ) -> Callable[[Callable[[Launch], None]], None]:
        """Decorates a damage."""
        return lambda apply: self.append(Damage(apply.__name__, causes, on, apply))


def copy_model(original: Path, copy: Path) -> None:
    """The weights are a link, which a damage must replace and never write through."""
    copy.mkdir(parents=True)
    for file in original.iterdir():
        if file.suffix == ".safetensors":
            (copy / file.name).symlink_to(file.resolve())
        elif file.suffix in (".json", ".jinja", ".txt"):
            shutil.copyfile(file, copy / file.name)
