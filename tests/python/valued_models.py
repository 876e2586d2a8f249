"""Files of weights whose values matter, written from the formats' specifications."""

import json
import math
import random
import struct

# The bits of a number, a NaN and, where the type has one, an infinity.
FLOATS = {
    "F64": (8, 0x3FF1111111111111, 0x7FF8 << 48, 0xFFF0 << 48),
    "F32": (4, 0x7F7FFFFF, 0x7F800001, 0x7F800000),
    "C64": (8, 0x3F8111113F811111, 0x7FC000003F811111, 0x3F8111117F800000),
    "F16": (2, 0x7BFF, 0x7E00, 0x7C00),
    "BF16": (2, 0x7E01, 0x7FC0, 0xFF80),
    "F8_E5M2": (1, 0x7B, 0x7E, 0x7C),
    "F8_E4M3": (1, 0x7E, 0xFF, None),
    "F8_E4M3FNUZ": (1, 0x7F, 0x80, None),
    "F8_E5M2FNUZ": (1, 0x7C, 0x80, None),
    "F8_E8M0": (1, 0x7F, 0xFF, None),
}
NAN = b"\xc0\x7f"
# Any byte becomes one that can lead a finite float.
TAMED = bytes(byte & 0xBF for byte in range(256))


def noise(size, seed=0):
    return random.Random(seed).randbytes(size).translate(TAMED)


def bf16(*shape):
    return "BF16", list(shape), noise(2 * math.prod(shape))


def safetensors_of(tensors):
    """`tensors` maps each name to its type, shape and bytes. The data starts at an odd offset."""
    header, end = {}, 0
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {
            "dtype": dtype,
            "shape": shape,
            "data_offsets": [end, end := end + len(data)],
        }
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)
    return struct.pack("<Q", len(text)) + text + b"".join(data for _, _, data in tensors.values())


def gguf_of(tensors):
    """`tensors` maps each name to its type's number, its dimensions and its bytes."""

    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), 1)
    header += text("general.architecture") + struct.pack("<I", 8) + text("llama")
    body = b""
    for name, (kind, sizes, data) in tensors.items():
        header += text(name) + struct.pack(
            f"<I{len(sizes)}QIQ", len(sizes), *sizes, kind, len(body)
        )
        body += data + bytes(-len(data) % 32)
    return header + bytes(-len(header) % 32) + body


def overwrite(path, offset, data):
    """A negative offset counts from the end."""
    with path.open("r+b") as file:
        file.seek(offset, 2 if offset < 0 else 0)
        file.write(data)
