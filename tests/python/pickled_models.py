"""Checkpoints that the real torch.save wrote. vLLM and transformers give them the same verdicts."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

WEIGHTS = "pytorch_model.bin"
KEY = "model.layers.1.self_attn.k_proj.weight"
STARTS = ("supported", None, "")
INCOMPLETE = ("failed", "incomplete_model")
INVALID = ("failed", "invalid_model")
VERDICTS = {
    "pickle-zip": STARTS,
    "pickle-legacy": STARTS,
    "pickle-shards": STARTS,
    "pickle-tied": STARTS,
    "pickle-large": STARTS,
    "pickle-misshapen": ("failed", "weights_mismatch", f"{KEY} is [32, 64]"),
    "pickle-no-key": ("serves_wrongly", "weights_mismatch", KEY),
    "pickle-code": (*INVALID, "shutil.copymode"),
    "pickle-legacy-code": (*INVALID, "shutil.copymode"),
    "pickle-plain-code": (*INVALID, "shutil.copymode"),
    "pickle-protocol-4": (*INVALID, "Unsupported operand"),
    "pickle-cut": (*INCOMPLETE, "is truncated"),
    "pickle-legacy-cut": (*INCOMPLETE, "is truncated"),
    "pickle-unfilled": (*INCOMPLETE, "preallocated"),
    "pickle-legacy-unfilled": (*INCOMPLETE, "preallocated"),
    "pickle-old-skeleton": ("undetermined", "not_judged", "does not hold the pickle"),
    "pickle-pointer": (*INCOMPLETE, "Git LFS"),
}


def marker_of(root):
    """A confined engine may change its mode, so only the restricted loader keeps that as it is."""
    return Path(root, "pickle-marker")


def was_run(box):
    return marker_of(box.root).stat().st_mode & 0o777 != 0o600


def write_all(box):
    from harness import shared_cases

    shared_cases().hub(box.root / "unpickled")
    finished = box.run(box.python, __file__, box.root)
    assert (box.root / "pickle-pointer").exists(), finished.stderr


class MakesMarker:
    def __init__(self, root):
        marker_of(root).touch(0o600)
        self.path = str(marker_of(root).resolve())

    def __reduce__(self):
        return shutil.copymode, ("/dev/null", self.path)


def main(root):
    import torch
    from safetensors.torch import load_file

    tensors = {n: t + 1 for n, t in load_file(root / "unpickled/model.safetensors").items()}

    def save(name, state=tensors, config=None, **options):
        folder = root / f"pickle-{name}"
        shutil.copytree(root / "unpickled", folder, ignore=shutil.ignore_patterns("*.safetensors"))
        settings = json.loads((folder / "config.json").read_text()) | (config or {})
        (folder / "config.json").write_text(json.dumps(settings))
        torch.save(MakesMarker(root), folder / "training_args.bin")
        is_zip = "legacy" not in name
        torch.save(state, folder / WEIGHTS, _use_new_zipfile_serialization=is_zip, **options)
        return folder / WEIGHTS

    save("zip")
    for form in ("", "legacy-"):
        save(f"{form}code", tensors | {"extra": MakesMarker(root)})
        size = (cut := save(f"{form}cut")).stat().st_size
        os.truncate(cut, size // 2)
        os.truncate(unfilled := save(f"{form}unfilled"), size // 2)
        os.truncate(unfilled, size)
    tied = tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]}
    save("tied", tied, {"tie_word_embeddings": True})
    save("legacy", tied, {"tie_word_embeddings": True, "torch_dtype": None})
    save("misshapen", tensors | {KEY: tensors[KEY][:32]})
    save("no-key", {name: each for name, each in tensors.items() if name != KEY})
    save("protocol-4", pickle_protocol=4)
    save("plain-code").write_bytes(pickle.dumps(MakesMarker(root), protocol=2))

    (whole := save("shards")).unlink()
    places = {n: f"pytorch_model-0000{i % 2 + 1}-of-00002.bin" for i, n in enumerate(tensors)}
    for shard in set(places.values()):
        torch.save({n: tensors[n] for n in places if places[n] == shard}, whole.parent / shard)
    Path(f"{whole}.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))

    # Its six largest tensors are holes of 1 GiB or more each, so that its offsets need zip64.
    wide = 1 << 23
    shapes = {"gate_proj": (wide, 64), "up_proj": (wide, 64), "down_proj": (64, wide)}
    large = {
        name: each.new_empty(shapes.get(name.split(".")[-2], each.shape))
        for name, each in tensors.items()
    }
    with torch.serialization.skip_data():
        save("large", large, {"intermediate_size": wide})
    save("old-skeleton").write_bytes(b"PK\3\4" + bytes(5000) + b"PK\5\6")
    save("pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:1\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
