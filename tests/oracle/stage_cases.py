"""A sound model of each format, and for each stage one that every version refuses there."""

from __future__ import annotations

import json
import math
from pathlib import Path

from .gguf_families import MAKERS
from .weight_files import Tensor, write_tensors

SOUND = "sound"
STAGES = ("config", "tokenizer", "build", "weights")

_WIDTH, _INNER, _WORDS = 128, 256, 64
_CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "torch_dtype": "float16",
    "hidden_size": _WIDTH,
    "intermediate_size": _INNER,
    "vocab_size": _WORDS,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 256,
}
_LAYER = "model.layers.0"
_SHAPES = {
    "model.embed_tokens": [_WORDS, _WIDTH],
    "lm_head": [_WORDS, _WIDTH],
    "model.norm": [_WIDTH],
    f"{_LAYER}.input_layernorm": [_WIDTH],
    f"{_LAYER}.post_attention_layernorm": [_WIDTH],
    **{f"{_LAYER}.self_attn.{part}_proj": [_WIDTH, _WIDTH] for part in "qkvo"},
    **{f"{_LAYER}.mlp.{part}_proj": [_INNER, _WIDTH] for part in ("gate", "up")},
    f"{_LAYER}.mlp.down_proj": [_WIDTH, _INNER],
}


def _tokenizer() -> str:
    words = {f"w{number}": number for number in range(_WORDS)}
    model = {"type": "WordLevel", "vocab": words, "unk_token": "w0"}
    return json.dumps({"version": "1.0", "added_tokens": [], "model": model})


def _write_folder(folder: Path, fault: str) -> Path:
    changes = {"config": {"model_type": "orchid"}, "build": {"hidden_act": "orchid"}}
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(_CONFIG | changes.get(fault, {})))
    (folder / "tokenizer.json").write_text(_tokenizer()[: 40 if fault == "tokenizer" else None])
    roles = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "w2"}
    (folder / "tokenizer_config.json").write_text(json.dumps(roles))
    shapes = _SHAPES | ({"model.norm": [_WIDTH + 1]} if fault == "weights" else {})
    tensors = {
        f"{name}.weight": Tensor("", "F16", shape, bytes(2 * math.prod(shape)))
        for name, shape in shapes.items()
    }
    write_tensors(folder / "model.safetensors", tensors)
    return folder


def _write_gguf(path: Path, fault: str) -> Path:
    model = MAKERS["llama"]()
    if fault == "config":
        del model.keys["llama.block_count"]
    elif fault == "tokenizer":
        model.keys["tokenizer.ggml.model"] = "orchid"
    elif fault == "build":
        model.tensors[-1].shape += (2,)
    elif fault == "weights":
        model.tensors = [each for each in model.tensors if each.name != "output_norm.weight"]
    return model.write(path.with_suffix(".gguf"))


def write_cases(folder: Path, is_gguf: bool) -> dict[str, Path]:
    """By the stage that is at fault."""
    write = _write_gguf if is_gguf else _write_folder
    return {fault: write(folder / fault, fault) for fault in (SOUND, *STAGES)}
