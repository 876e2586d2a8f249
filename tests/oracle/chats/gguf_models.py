"""Converts a Llama with GPT-2's kind of tokenizer, as SmolLM2 is, to a GGUF in bfloat16."""

from __future__ import annotations

import json
from pathlib import Path

from .. import weight_files
from ..gguf_files import BF16, F32, Gguf, Tensor
from .template_damages import template_in

NORMAL, CONTROL = 1, 3  # Types of tokens.

_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "post_attention_layernorm": "ffn_norm",
    "input_layernorm": "attn_norm",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
_SIZES = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}


def _pair_rotary_rows(tensor: weight_files.Tensor, head_size: int) -> bytes:
    """transformers rotates a head's two halves against each other, and llama.cpp its neighbours."""
    width = len(tensor.data) // tensor.shape[0]
    rows = (
        head + pair + half
        for head in range(0, tensor.shape[0], head_size)
        for pair in range(head_size // 2)
        for half in (0, head_size // 2)
    )
    return b"".join(tensor.data[row * width : (row + 1) * width] for row in rows)


def as_gguf_tensor(name: str, tensor: weight_files.Tensor) -> Tensor:
    if len(tensor.shape) > 1:
        return Tensor(name, tuple(reversed(tensor.shape)), BF16, data=tensor.data)
    wide = bytearray(2 * len(tensor.data))
    wide[2::4], wide[3::4] = tensor.data[0::2], tensor.data[1::2]
    return Tensor(name, tuple(tensor.shape), F32, data=bytes(wide))


def _tokenizer_keys(model: Path) -> dict[str, object]:
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [CONTROL if each in special else NORMAL for each in tokens],
        "tokenizer.ggml.merges": tokenizer["model"]["merges"],
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": template_in(model),
    }


def convert(model: Path) -> Gguf:
    config = json.loads((model / "config.json").read_text())
    keys: dict[str, object] = {"general.architecture": "llama"}
    keys |= {f"llama.{key}": config[name] for key, name in _SIZES.items()}
    keys["llama.rope.freq_base"] = float(config["rope_theta"])
    keys |= _tokenizer_keys(model)
    keys |= {f"tokenizer.ggml.{name}": config[name] for name in ("bos_token_id", "eos_token_id")}
    tensors = []
    for name, tensor in weight_files.read_tensors(model / "model.safetensors").items():
        for old, new in _NAMES.items():
            name = name.replace(old, new)
        tensors.append(as_gguf_tensor(name, tensor))
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            head_size = config["hidden_size"] // config["num_attention_heads"]
            tensors[-1].data = _pair_rotary_rows(tensor, head_size)
    return Gguf(keys, tensors)
