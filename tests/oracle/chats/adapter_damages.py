"""What happens to LoRA adapters."""

from __future__ import annotations

import dataclasses
import json
import math
import struct
from pathlib import Path
from random import Random

from ..weight_files import Tensor, edited_tensors, read_header, write_tensors
from .launches import GRANITE, HARMLESS, OLMO, SMOL, Damages, Launch
from .weight_damages import NAN, pickle

DAMAGES = damage = Damages()
_MISMATCH = "weights_mismatch"
_FILE = "adapter_model.safetensors"
_TARGETS = ["k_proj", "o_proj"]


def small_values(name: str, shape: list[int]) -> Tensor:
    """They move the log-probabilities, and leave the answer as it is."""
    random = Random(name)
    values = (struct.pack("<f", random.gauss(0, 0.01))[2:] for _ in range(math.prod(shape)))
    return Tensor(_FILE, "BF16", shape, b"".join(values))


def _add_adapter(
    launch: Launch,
    rank: int = 4,
    made_for: str | None = None,
    prefix: str = "base_model.model.",
    **settings: object,
) -> Path:
    base = launch.original.with_name(made_for) if made_for else launch.original
    tensors = {}
    for name, weight in read_header(base / "model.safetensors")[0].items():
        module = name.removesuffix(".weight")
        if module.rpartition(".")[2] in _TARGETS:
            outputs, inputs = weight["shape"]
            for half, shape in (("A", [rank, inputs]), ("B", [outputs, rank])):
                key = f"{prefix}{module}.lora_{half}.weight"
                tensors[key] = small_values(key, shape)
    (folder := launch.folder / "adapter").mkdir()
    write_tensors(folder / _FILE, tensors)
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 2 * rank, "target_modules": _TARGETS}
    config["base_model_name_or_path"] = base.name
    (folder / "adapter_config.json").write_text(json.dumps(config | settings))
    launch.arguments += ["--enable-lora", "--lora-modules", f"adapter={folder}"]
    launch.request = "adapter"
    return folder


@damage(HARMLESS, on=(SMOL, OLMO))
def adapter(launch: Launch) -> None:
    _add_adapter(launch)


@damage(HARMLESS)
def adapter_pickled(launch: Launch) -> None:
    pickle(launch, _add_adapter(launch) / _FILE, "adapter_model.bin")


@damage("invalid_argument")
def adapter_over_the_launchs_rank(launch: Launch) -> None:
    _add_adapter(launch, rank=12)
    launch.arguments += ["--max-lora-rank", "8"]


@damage(_MISMATCH)
def adapter_of_another_family(launch: Launch) -> None:
    _add_adapter(launch, made_for=GRANITE)


@damage(_MISMATCH)
def adapter_of_a_multimodal_wrapper(launch: Launch) -> None:
    _add_adapter(launch, prefix="base_model.model.language_model.")


@damage(_MISMATCH)
def adapter_wrapped_twice_and_pickled(launch: Launch) -> None:
    folder = _add_adapter(launch, prefix="base_model.model." * 2)
    pickle(launch, folder / _FILE, "adapter_model.bin")


@damage(_MISMATCH, "invalid_model", "incomplete_model")
def adapter_without_tensors(launch: Launch) -> None:
    write_tensors(_add_adapter(launch) / _FILE, {})


@damage("unsupported_feature", "invalid_config")
def adapter_with_dora(launch: Launch) -> None:
    _add_adapter(launch, use_dora=True)


@damage("missing_file", "incomplete_model")
def adapter_without_weights(launch: Launch) -> None:
    (_add_adapter(launch) / _FILE).unlink()


@damage("corrupt_weights")
def adapter_diverged(launch: Launch) -> None:
    with edited_tensors(_add_adapter(launch)) as tensors:
        for name, tensor in tensors.items():
            tensors[name] = dataclasses.replace(tensor, data=NAN * math.prod(tensor.shape))
