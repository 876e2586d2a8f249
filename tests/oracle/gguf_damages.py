"""Seeded changes to a GGUF or to its launch. Only the real engine says which of them are fatal."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from .gguf_families import CHAT_TEMPLATE, WIDTH, byte_pairs
from .gguf_files import F16, Gguf, Tensor
from .gguf_parts import lora_for, projector


@dataclass
class Launch:
    model: Gguf
    random: Random
    folder: Path
    arguments: list[str] = field(default_factory=list)
    # What then happens to the last of the model's files.
    accident: Callable[[Path], None] = lambda path: None

    def some_tensor(self, rank: int | None = None) -> Tensor:
        tensors = self.model.tensors
        return self.random.choice([each for each in tensors if rank in (None, len(each.shape))])

    def some_key(self) -> str:
        own = self.model.key("")
        return self.random.choice([key for key in self.model.keys if key.startswith(own)])

    def add_part(self, option: str, part: Gguf) -> None:
        self.arguments += [option, str(part.write(self.folder / "part.gguf", self.random))]


def tensor_missing(launch: Launch) -> None:
    launch.model.tensors.remove(launch.some_tensor())


def tensor_extra(launch: Launch) -> None:
    name = launch.random.choice(["v_head.weight", "blk.0.attn_q.bias", "blk.9.attn_norm.weight"])
    launch.model.tensors.append(Tensor(name, (WIDTH,)))


def tensor_renamed(launch: Launch) -> None:
    tensor = launch.some_tensor()
    tensor.name = f"model.{tensor.name}"


def tensor_reshaped(launch: Launch) -> None:
    tensor = launch.some_tensor()
    tensor.shape = (*tensor.shape[:-1], tensor.shape[-1] * 2)


def tensor_type(launch: Launch) -> None:
    launch.some_tensor(2).kind = launch.random.choice([0, 4, 8, 30, 31, 42, 97])


def vector_in_f16(launch: Launch) -> None:
    launch.some_tensor(1).kind = F16


def key_missing(launch: Launch) -> None:
    del launch.model.keys[launch.some_key()]


def key_type(launch: Launch) -> None:
    launch.model.keys[launch.some_key()] = "many"


def key_value(launch: Launch) -> None:
    key = launch.random.choice(
        [key for key, value in launch.model.keys.items() if type(value) is int]
    )
    launch.model.keys[key] = launch.random.choice([0, 1, 3, 1024])


def rope_kind(launch: Launch) -> None:
    kind = launch.random.choice(["yarn", "linear", "orchid"])
    launch.model.keys[launch.model.key("rope.scaling.type")] = kind
    launch.model.keys[launch.model.key("rope.scaling.factor")] = 2.0


def tokenizer_kind(launch: Launch) -> None:
    launch.model.keys["tokenizer.ggml.model"] = launch.random.choice(["orchid", "no_vocab", "gpt2"])


def pre_tokenizer(launch: Launch) -> None:
    launch.model.keys |= byte_pairs()
    launch.model.keys["tokenizer.ggml.pre"] = launch.random.choice(["orchid", "llama-bpe"])


def tokenizer_key_missing(launch: Launch) -> None:
    keys = launch.model.keys
    del keys[launch.random.choice([key for key in keys if key.startswith("tokenizer.")])]


def chat_template(launch: Launch) -> None:
    templates = [CHAT_TEMPLATE, CHAT_TEMPLATE[:-12], "{{ messages | orchid }}", "chatml"]
    launch.model.keys["tokenizer.chat_template"] = launch.random.choice(templates)


def file_cut(launch: Launch) -> None:
    share = launch.random.choice([0.001, 0.5, 0.999])
    launch.accident = lambda path: os.truncate(path, int(path.stat().st_size * share))


def part_absent(launch: Launch) -> None:
    launch.model.parts = 2
    launch.accident = Path.unlink


def _one_of(*lines: str) -> Callable[[Launch], None]:
    def add_arguments(launch: Launch) -> None:
        launch.arguments += launch.random.choice(lines).format(own=launch.model.key("")).split()

    return add_arguments


def lora(launch: Launch) -> None:
    layers = [each for each in launch.model.tensors if each.name.startswith("blk.")]
    target = copy.copy(launch.random.choice([each for each in layers if len(each.shape) == 2]))
    target.shape = (target.shape[0] * launch.random.choice([1, 2]), target.shape[1])
    launch.add_part("--lora", lora_for(launch.model, target))


def draft(launch: Launch) -> None:
    part = copy.deepcopy(launch.model)
    if launch.random.random() < 0.5:
        part.tensors.remove(launch.some_tensor())
    launch.add_part("--model-draft", part)


def multimodal(launch: Launch) -> None:
    parts = [projector(), projector(), projector(text_width=2 * WIDTH), projector(kind="orchid")]
    launch.add_part("--mmproj", launch.random.choice(parts))


_OF_THE_MODEL = (
    *(tensor_missing, tensor_extra, tensor_renamed, tensor_reshaped, tensor_type, vector_in_f16),
    *(key_missing, key_type, key_value, rope_kind, file_cut, part_absent),
    *(tokenizer_kind, pre_tokenizer, tokenizer_key_missing, chat_template),
)
CHANGES: dict[str, Callable[[Launch], None]] = {
    "sound": lambda launch: None,
    **{change.__name__: change for change in (*_OF_THE_MODEL, lora, draft, multimodal)},
    "usual_options": _one_of(
        "-c 1024 -np 2", "-ngl 99 --no-mmap", "--mlock -t 1 -b 64 -ub 32", "--jinja --metrics"
    ),
    "bad_option": _one_of("--ctx-length 64", "-c many", "-ctk q9", "-np 999", "--pooling best"),
    "cache_type": _one_of("-ctk q8_0", "-ctv q4_0", "-ctv q8_0 -fa off", "-ctk bf16 -ctv bf16"),
    "purpose": _one_of("--embeddings", "--embeddings --pooling cls", "--reranking"),
    "override": _one_of(
        "--override-kv {own}block_count=int:1",
        "--override-kv {own}context_length=int:64",
        "--override-kv tokenizer.ggml.model=str:orchid",
    ),
}
