"""How archreg's own time and memory grow when an input is ten times its usual size."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path

from measure import ARCHREG, SOURCE, Command, make_plugins, medians, peak_mebibytes, report
from shared_cases import module_in


def _model(folder: Path, tensors: int, shards: int = 1) -> Path:
    weights = module_in(SOURCE / "tests/python", "model_files").weights
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"architectures": ["Model00000"]}))
    places: dict[str, str] = {}
    for shard in range(shards):
        file = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        names = [f"model.layers.{shard}.experts.{each}.weight" for each in range(tensors)]
        (folder / file).write_bytes(weights(dict.fromkeys(names, (2, 2))))
        places |= dict.fromkeys(names, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def growth() -> None:
    check: Command = [ARCHREG, "check", "--refresh", *make_plugins(1)]

    def in_list(count: int) -> Command:
        models = (_model(Path(f"listed-{count}-{number}"), 300) for number in range(count))
        Path(f"list-{count}").write_text("".join(f"{each}\n" for each in models))
        return [*check, "--models-from", f"list-{count}"]

    def in_log(megabytes: int) -> Command:
        lines = "INFO 01-02 03:04:05 [a.py:1] A request was served.\n" * 99 + "WARNING failed: a\n"
        Path(f"log-{megabytes}").write_text(lines * (megabytes * 10**6 // len(lines)))
        return [ARCHREG, "explain", f"log-{megabytes}"]

    inputs: list[tuple[str, int, Callable[[int], Command]]] = [
        ("tensors", 20_000, lambda count: [*check, _model(Path(f"tensors-{count}"), count)]),
        ("shards", 100, lambda count: [*check, _model(Path(f"shards-{count}"), 100, count)]),
        ("models in a list", 20, in_list),
        ("MB of log", 20, in_log),
    ]
    for name, usual, command_for in inputs:
        commands = [command_for(usual), command_for(10 * usual)]
        (short, long), (small, large) = medians(commands, 5), map(peak_mebibytes, commands)
        figure = f"{long / short:.1f}x the time, {large / small:.1f}x the memory"
        report(f"{10 * usual} {name}, beside {usual}", figure)
