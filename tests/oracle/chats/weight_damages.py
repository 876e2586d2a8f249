"""What happens to checkpoints: their values, their names and their containers."""

from __future__ import annotations

import dataclasses
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from ..weight_files import Tensor, read_tensors, write_tensors
from .launches import GRANITE, HARMLESS, SMOL, UNSEEN, Damages, Launch

DAMAGES = damage = Damages()
_CORRUPT = "corrupt_weights"
_FILE = "model.safetensors"
NAN, INFINITY = b"\xff\x7f", b"\x80\x7f"  # In bfloat16.

_PICKLE = """
import sys, torch, safetensors.torch
tensors = safetensors.torch.load_file(sys.argv[1])
torch.save({content}, sys.argv[2], _use_new_zipfile_serialization={is_zip})
"""


def pickle(
    launch: Launch, source: Path, name: str, content: str = "tensors", is_zip: bool = True
) -> None:
    """Replaces a safetensors file by what torch.save writes."""
    script = _PICKLE.format(content=content, is_zip=is_zip)
    python = launch.engine / "bin/python"
    subprocess.run([python, "-B", "-c", script, source, source.with_name(name)], check=True)
    source.unlink()


def _rewrite(launch: Launch, change: Callable[[dict[str, Tensor]], dict[str, Tensor]]) -> None:
    tensors = change(read_tensors(launch.model / _FILE))
    launch.remove(_FILE)
    write_tensors(launch.model / _FILE, tensors)


def _change_values(launch: Launch, name: str, change: Callable[[bytes], bytes]) -> None:
    _rewrite(
        launch,
        lambda old: old | {name: dataclasses.replace(old[name], data=change(old[name].data))},
    )


def zero_stretch(path: Path, start: float, end: float) -> None:
    """As a download in parallel parts leaves a file, if one of them never came."""
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(int(size * start))
        file.write(bytes(int(size * (end - start))))


def _own_weights(launch: Launch) -> Path:
    launch.remove(_FILE)
    return Path(shutil.copyfile(launch.original / _FILE, launch.model / _FILE))


@damage(_CORRUPT, on=(SMOL, GRANITE))
def one_nan(launch: Launch) -> None:
    name = "model.layers.7.self_attn.o_proj.weight"
    _change_values(launch, name, lambda data: data[:70000] + NAN + data[70002:])


@damage(_CORRUPT)
def infinity_in_a_norm(launch: Launch) -> None:
    name = "model.layers.2.post_attention_layernorm.weight"
    _change_values(launch, name, lambda data: data[:-2] + INFINITY)


@damage(_CORRUPT)
def zeros_in_the_middle(launch: Launch) -> None:
    zero_stretch(_own_weights(launch), 0.25, 0.5)


@damage(_CORRUPT)
def zeros_in_the_last_hundredth(launch: Launch) -> None:
    zero_stretch(_own_weights(launch), 0.99, 1)


@damage(HARMLESS)
def zero_rows_for_padding(launch: Launch) -> None:
    """As resize_token_embeddings with pad_to_multiple_of may leave them."""
    name, rows = "model.embed_tokens.weight", 128

    def pad(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        old = tensors[name]
        shape = [old.shape[0] + rows, old.shape[1]]
        data = old.data + bytes(rows * old.shape[1] * 2)
        return tensors | {name: dataclasses.replace(old, shape=shape, data=data)}

    _rewrite(launch, pad)
    with launch.edited("config.json") as config:
        config["vocab_size"] += rows


@damage(UNSEEN)
def finite_and_wrong(launch: Launch) -> None:
    """Each token has the row of another."""
    _change_values(launch, "model.embed_tokens.weight", lambda data: data[115200:] + data[:115200])


@damage("weights_mismatch")
def saved_without_merging(launch: Launch) -> None:
    def wrapped(name: str) -> str:
        return "base_model.model." + name.replace("q_proj.", "q_proj.base_layer.")

    _rewrite(launch, lambda tensors: {wrapped(name): each for name, each in tensors.items()})


@damage("weights_mismatch")
def resized_only_in_config(launch: Launch) -> None:
    with launch.edited("config.json") as config:
        config["vocab_size"] += 2


@damage(HARMLESS)
def pickle_with_tied_head(launch: Launch) -> None:
    content = "tensors | {'lm_head.weight': tensors['model.embed_tokens.weight']}"
    pickle(launch, launch.model / _FILE, "pytorch_model.bin", content)


@damage(HARMLESS)
def pickle_of_old_pytorch(launch: Launch) -> None:
    pickle(launch, launch.model / _FILE, "pytorch_model.bin", is_zip=False)


@damage("weights_mismatch", "invalid_model", "wrong_artifact")
def pickle_of_a_trainers_state(launch: Launch) -> None:
    pickle(launch, launch.model / _FILE, "pytorch_model.bin", "{'model': tensors, 'step': 500}")


@damage("weights_mismatch")
def pickle_of_a_compiled_model(launch: Launch) -> None:
    content = "{'_orig_mod.' + name: each for name, each in tensors.items()}"
    pickle(launch, launch.model / _FILE, "pytorch_model.bin", content)


@damage("weights_mismatch")
def pickle_of_ungathered_zero_3(launch: Launch) -> None:
    content = "{name: each.new_empty(0) for name, each in tensors.items()}"
    pickle(launch, launch.model / _FILE, "pytorch_model.bin", content)


@damage("incomplete_model", "invalid_model")
def pickle_cut_short(launch: Launch) -> None:
    pickle(launch, launch.model / _FILE, "pytorch_model.bin")
    os.truncate(launch.model / "pytorch_model.bin", 40 << 20)


@damage(HARMLESS)
def trainers_leftovers(launch: Launch) -> None:
    (launch.model / "trainer_state.json").write_text('{"global_step": 500}')
    for name in ("training_args.bin", "optimizer.pt", "rng_state.pth"):
        (launch.model / name).write_bytes(b"\x80\x02}q\x00.")  # An empty dict.
