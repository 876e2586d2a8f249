"""Writes the adapters' controls: tiny sound models that every version of an engine starts.

python3 tests/python/control_models.py
"""

import json
import math
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ARCHREG, SOURCE

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import CHAT_TEMPLATE, MAKERS

# Every attention kernel takes heads of 64, and every GPU from the T4 on has float16.
WIDTH, HIDDEN, HEADS, TOKENS = 128, 256, 2, 64
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "num_hidden_layers": 2,
    "vocab_size": TOKENS,
    "max_position_embeddings": 256,
    "torch_dtype": "float16",
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
LAYER = {
    "input_layernorm": [WIDTH],
    "post_attention_layernorm": [WIDTH],
    **{f"self_attn.{part}_proj": [WIDTH, WIDTH] for part in "qkvo"},
    "mlp.gate_proj": [HIDDEN, WIDTH],
    "mlp.up_proj": [HIDDEN, WIDTH],
    "mlp.down_proj": [WIDTH, HIDDEN],
}
SHAPES = {
    "model.embed_tokens.weight": [TOKENS, WIDTH],
    **{f"model.layers.{n}.{part}.weight": shape for n in (0, 1) for part, shape in LAYER.items()},
    "model.norm.weight": [WIDTH],
    "lm_head.weight": [TOKENS, WIDTH],
}


def hugging_face(folder, config=(), shapes=()):
    """`config` and `shapes` are changes, in which a shape of None removes its tensor."""
    words = ["<unk>", "<s>", "<|im_end|>", *(f"w{number}" for number in range(TOKENS - 3))]
    vocabulary = {word: number for number, word in enumerate(words)}
    documents = {
        "config.json": CONFIG | dict(config),
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": words[0]},
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "chat_template": CHAT_TEMPLATE,
            **dict(zip(("unk_token", "bos_token", "eos_token"), words)),
        },
    }
    folder.mkdir()
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in (SHAPES | dict(shapes)).items():
        if shape is not None:
            offsets = [end, end := end + 2 * math.prod(shape)]
            header[name] = {"dtype": "F16", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(end))
    return folder


def gguf(path):
    """Its sliding window sends it through both of the adapter's ways: library, then server."""
    return MAKERS["gemma3"]().write(path.with_suffix(".gguf"))


CONTROLS = {"plugins/control.skeleton": hugging_face, "plugins/llama.cpp/control.skeleton": gguf}


def save(write_model, skeleton):
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder, "control"))
        # It is saved before any engine is asked, and none is here.
        bare = {"HOME": folder, "ARCHREG_CONFIG": "/dev/null"}
        skeleton.unlink(missing_ok=True)
        command = [ARCHREG, "check", model, "--save-skeleton", skeleton]
        finished = subprocess.run(command, env=bare, capture_output=True, text=True)
    assert skeleton.exists(), finished.stderr


if __name__ == "__main__":
    for name, write_model in CONTROLS.items():
        save(write_model, SOURCE / name)
