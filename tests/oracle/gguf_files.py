"""Writes GGUF files, sound or not, with real or random weights."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

F32, F16, Q4_0, Q8_0, Q8_1, Q4_K, BF16 = 0, 1, 2, 8, 9, 12, 30

# Values in a block, and its bytes. Any other type is laid out as F16 is.
_BLOCKS = {F32: (1, 4), Q4_0: (32, 18), Q8_0: (32, 34), Q8_1: (32, 36), Q4_K: (256, 144)}
_ALIGNMENT = 32
_STRING, _ARRAY = 8, 9


@dataclass(frozen=True)
class Typed:
    """A number of another GGUF type than the usual uint32 and float32."""

    kind: int
    code: str  # As for struct.pack.
    value: int


@dataclass
class Tensor:
    name: str
    shape: tuple[int, ...]
    kind: int = F32
    gap: int = 0  # Spare bytes before its data.
    data: bytes = b""  # Its values, if they are real ones.

    def size(self) -> int:
        values, size = _BLOCKS.get(self.kind, (1, 2))
        return math.ceil(math.prod(self.shape) / values) * size


@dataclass
class Gguf:
    keys: dict[str, object]
    tensors: list[Tensor]
    repeated_keys: list[str] = field(default_factory=list)
    byte_order: str = "<"
    parts: int = 1

    def key(self, name: str) -> str:
        """The full name of one of the architecture's own keys."""
        return f"{self.keys['general.architecture']}.{name}"

    def tensor(self, name: str) -> Tensor:
        return next(tensor for tensor in self.tensors if tensor.name == name)

    def write(self, path: Path, random: Random | None = None) -> Path:
        """Gives the path to load. Without `random` the weights are a hole, of any size."""
        if self.parts == 1:
            return self._write_file(path, self.keys, self.tensors, random)
        paths = []
        for number in range(self.parts):
            keys = (self.keys if number == 0 else {}) | {
                "split.no": Typed(2, "H", number),
                "split.count": Typed(2, "H", self.parts),
                "split.tensors.count": Typed(5, "i", len(self.tensors)),
            }
            part = path.with_name(f"{path.stem}-{number + 1:05}-of-{self.parts:05}.gguf")
            paths.append(self._write_file(part, keys, self.tensors[number :: self.parts], random))
        return paths[0]

    def _pack(self, codes: str, *values: object) -> bytes:
        return struct.pack(self.byte_order + codes, *values)

    def _text(self, text: str) -> bytes:
        return self._pack("Q", len(text.encode())) + text.encode()

    def _encode(self, value: object) -> tuple[int, bytes]:
        if isinstance(value, str):
            return _STRING, self._text(value)
        if isinstance(value, list):
            items = [self._encode(Typed(5, "i", v) if type(v) is int else v) for v in value]
            body = b"".join(data for _, data in items)
            return _ARRAY, self._pack("IQ", items[0][0], len(items)) + body
        if isinstance(value, Typed):
            return value.kind, self._pack(value.code, value.value)
        kinds: dict[type, tuple[int, str]] = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}
        kind, code = kinds[type(value)]
        return kind, self._pack(code, value)

    def _write_file(
        self, path: Path, keys: dict[str, object], tensors: list[Tensor], random: Random | None
    ) -> Path:
        names = [*keys, *(name for name in self.repeated_keys if name in keys)]
        header = bytearray(b"GGUF" + self._pack("IQQ", 3, len(tensors), len(names)))
        for name in names:
            kind, data = self._encode(keys[name])
            header += self._text(name) + self._pack("I", kind) + data
        size, offsets = 0, []
        for tensor in tensors:
            rank, size = len(tensor.shape), size + tensor.gap
            offsets.append(size)
            header += self._text(tensor.name)
            header += self._pack(f"I{rank}QIQ", rank, *tensor.shape, tensor.kind, size)
            size += tensor.size() + -tensor.size() % _ALIGNMENT
        header += bytes(-len(header) % _ALIGNMENT)
        with path.open("wb") as file:
            file.write(header)
            if random:
                # Bytes below 0x30 make small, finite numbers in every type.
                file.write(random.randbytes(size).translate(bytes(i % 0x30 for i in range(256))))
            for tensor, offset in zip(tensors, offsets):
                file.seek(len(header) + offset)
                file.write(tensor.data)
            file.truncate(len(header) + size)
        return path
