"""Edits the tensors of a folder of safetensors files, and keeps its index true."""

from __future__ import annotations

import contextlib
import json
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Tensor:
    file: str
    dtype: str
    shape: list[int]
    data: bytes

    def with_shape(self, shape: list[int]) -> Tensor:
        """The values are repeated or cut to fit."""
        size = len(self.data) // math.prod(self.shape) * math.prod(shape)
        return replace(self, shape=shape, data=(self.data * (size // len(self.data) + 1))[:size])


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """Each tensor's entry, and where the values start."""
    with path.open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        header.pop("__metadata__", None)
        return header, file.tell()


def read_tensors(path: Path) -> dict[str, Tensor]:
    header, start = read_header(path)
    content = path.read_bytes()
    tensors = {}
    for name, entry in header.items():
        begin, end = (start + offset for offset in entry["data_offsets"])
        tensors[name] = Tensor(path.name, entry["dtype"], entry["shape"], content[begin:end])
    return tensors


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, tensor in tensors.items():
        begin, end = end, end + len(tensor.data)
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    data = b"".join(tensor.data for tensor in tensors.values())
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def files_of(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.safetensors"))


@contextlib.contextmanager
def edited_tensors(folder: Path) -> Iterator[dict[str, Tensor]]:
    files = files_of(folder)
    tensors = {name: tensor for file in files for name, tensor in read_tensors(file).items()}
    yield tensors
    for file in files:
        write_tensors(
            file, {name: each for name, each in tensors.items() if each.file == file.name}
        )
    index = folder / "model.safetensors.index.json"
    if index.exists():
        places = {name: tensor.file for name, tensor in tensors.items()}
        index.write_text(json.dumps({"metadata": {}, "weight_map": places}))
