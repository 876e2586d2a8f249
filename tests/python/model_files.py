"""Small model files, written from the formats' specifications."""

import json
import math
import struct

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 4976698672\n"
PAGE = b"\n<!DOCTYPE html>\n<html><title>Sign in</title></html>"


def header_of(shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {
            "dtype": "U8",
            "shape": shape,
            "data_offsets": [end, end := end + math.prod(shape)],
        }
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


def weights(shapes):
    return header_of(shapes) + b"\7" * sum(map(math.prod, shapes.values()))


def safetensors(size=64):
    return header_of({"w": [size]}) + b"\1" * size


def gguf(keys, tensors=1, order="<", version=3):
    def text(value):
        return struct.pack(f"{order}Q", len(value.encode())) + value.encode()

    def value(content):
        if isinstance(content, bytes):
            return content
        if isinstance(content, int):
            return struct.pack(f"{order}II", 4, content)
        if isinstance(content, str):
            return struct.pack(f"{order}I", 8) + text(content)
        return struct.pack(f"{order}IIQ", 9, 8, len(content)) + b"".join(map(text, content))

    header = b"GGUF" + struct.pack(f"{order}IQQ", version, tensors, len(keys))
    header += b"".join(text(key) + value(content) for key, content in keys.items())
    for index in range(tensors):  # 32 x 16 of Q4_0, which is 288 bytes.
        header += text(f"t{index}") + struct.pack(f"{order}IQQIQ", 2, 32, 16, 2, index * 288)
    return header + b"\0" * (-len(header) % 32) + b"\1" * 288 * tensors


def llama(**options):
    return gguf({"tokens": ["a", "bc"], "general.architecture": "llama"}, **options)


def shard(index, count=2):
    keys = {"split.no": index, "split.count": count, "split.tensors.count": count}
    return gguf(keys | ({} if index else {"general.architecture": "llama"}))
