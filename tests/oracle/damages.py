"""Seeded ways to damage a Hugging Face folder. What a damage does is for the engine to say."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

from .families import TINY
from .weight_files import edited_tensors, files_of

# Each changes a folder, and says what it did. One that does not fit the model gives None.
Damage = Callable[[Path, Random], "str | None"]
DAMAGES: dict[str, Damage] = {}

# Engines that take them get these arguments for a sound model.
ARGUMENTS = {
    "vllm": {
        "unknown_flag": ["--max-model-length", "64"],
        "three_ranks": ["--tensor-parallel-size", "3"],
        "long_context": ["--max-model-len", "9999"],
        "fit_arguments": ["--max-model-len", "64", "--dtype", "float32"],
    },
    "transformers": {"unknown_flag": ["--data-type", "float16"]},
}


def _damage(function: Damage) -> Damage:
    DAMAGES[function.__name__] = function
    return function


@contextlib.contextmanager
def _edited_config(folder: Path, is_text_part: bool = True) -> Iterator[dict[str, Any]]:
    path = folder / "config.json"
    config = json.loads(path.read_text())
    yield config.get("text_config", config) if is_text_part else config
    path.write_text(json.dumps(config, indent=1))


def _some_size(config: dict[str, Any], random: Random) -> str:
    sizes = [key for key in sorted(config) if key in TINY and "token_" not in key and config[key]]
    return random.choice(sizes or ["embedding_size"])


def _cut(path: Path, random: Random) -> str:
    os.truncate(path, int(path.stat().st_size * random.uniform(0.1, 0.9)))
    return path.name


@_damage
def tensor_missing(folder: Path, random: Random) -> str:
    with edited_tensors(folder) as tensors:
        del tensors[name := random.choice(sorted(tensors))]
    return name


@_damage
def tensor_extra(folder: Path, random: Random) -> str:
    with edited_tensors(folder) as tensors:
        like = random.choice(sorted(tensors))
        name = random.choice(["v_head.summary.weight", like.rpartition(".")[0] + ".lora_A.weight"])
        tensors[name] = tensors[like]
    return name


@_damage
def tensor_renamed(folder: Path, random: Random) -> str:
    with edited_tensors(folder) as tensors:
        old = random.choice(sorted(tensors))
        module, _, last = old.rpartition(".")
        tensors[name := f"{module}_old.{last}"] = tensors.pop(old)
    return name


@_damage
def tensor_misshapen(folder: Path, random: Random) -> str:
    with edited_tensors(folder) as tensors:
        name = random.choice([name for name in sorted(tensors) if tensors[name].shape])
        shape = list(tensors[name].shape)
        axis = random.randrange(len(shape))
        shape[axis] = random.choice([shape[axis] + 8, shape[axis] // 2 or 2])
        tensors[name] = tensors[name].with_shape(shape)
    return f"{name} {shape}"


@_damage
def prefix(folder: Path, random: Random) -> str:
    added = random.choice(["_orig_mod.", "module.", "base_model.model."])
    with edited_tensors(folder) as tensors:
        for name in list(tensors):
            tensors[added + name] = tensors.pop(name)
    return added


@_damage
def value_changed(folder: Path, random: Random) -> str:
    with _edited_config(folder) as config:
        key = _some_size(config, random)
        config[key] = random.choice([config[key] * 2, config[key] // 2, config[key] + 1])
    return f"{key} {config[key]}"


@_damage
def value_removed(folder: Path, random: Random) -> str:
    with _edited_config(folder) as config:
        del config[key := _some_size(config, random)]
    return key


@_damage
def value_mistyped(folder: Path, random: Random) -> str:
    with _edited_config(folder) as config:
        key = _some_size(config, random)
        config[key] = random.choice([None, str(config[key])])
    return f"{key} {config[key]!r}"


@_damage
def unknown_rope(folder: Path, random: Random) -> str | None:
    with _edited_config(folder) as config:
        if "rope_type" not in (config.get("rope_parameters") or {}):
            return None
        config["rope_parameters"] |= {"rope_type": "lotus", "factor": 2.0}
    return "lotus"


@_damage
def unknown_activation(folder: Path, random: Random) -> str | None:
    with _edited_config(folder) as config:
        keys = [key for key in config if "act" in key and isinstance(config[key], str)]
        config.update(dict.fromkeys(keys, "lotus"))
    return " ".join(keys) or None


@_damage
def other_quantisation(folder: Path, random: Random) -> str:
    method = random.choice(["lotus4", "lotus4", "gptq", "bitsandbytes"])
    options = {"bits": 4, "group_size": 128} if method == "gptq" else {}
    with _edited_config(folder, is_text_part=False) as config:
        config["quantization_config"] = {"quant_method": method, **options}
    return method


@_damage
def unknown_model_type(folder: Path, random: Random) -> str:
    with _edited_config(folder, is_text_part=False) as config:
        config["model_type"] = "lotus"
    return "lotus"


@_damage
def tokenizer_cut(folder: Path, random: Random) -> str:
    files = [*folder.glob("tokenizer*.json"), *folder.glob("preprocessor_config.json")]
    return _cut(random.choice(sorted(files)), random)


@_damage
def shard_missing(folder: Path, random: Random) -> str | None:
    files = files_of(folder)
    if len(files) == 1:  # A folder with no weights at all is a fair question, and no damage.
        return None
    (file := random.choice(files)).unlink()
    return file.name


@_damage
def shard_cut(folder: Path, random: Random) -> str:
    return _cut(random.choice(files_of(folder)), random)
