"""Tiny models of the families that llama.cpp loads, as keys and tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from .gguf_files import BF16, F16, F32, Q4_0, Q4_K, Q8_0, Gguf, Tensor

Shapes = dict[str, tuple[int, ...]]

WIDTH, HIDDEN, HEADS, HEAD, KV, TOKENS, CONTEXT, EXPERTS = 256, 512, 4, 64, 128, 261, 512, 4
INNER, STATE, RANK = 2 * WIDTH, 16, 16  # Those of a state-space layer.

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

_VECTOR, _SQUARE, _TABLE = (WIDTH,), (WIDTH, WIDTH), (WIDTH, TOKENS)
_ENDS: Shapes = {"token_embd": _TABLE, "output_norm": _VECTOR}
_HEAD: Shapes = {"output": _TABLE}
_NORMS: Shapes = {"attn_norm": _VECTOR, "ffn_norm": _VECTOR}
_POST_NORMS: Shapes = {"post_attention_norm": _VECTOR, "post_ffw_norm": _VECTOR}
_HEAD_NORMS: Shapes = {"attn_q_norm": (HEAD,), "attn_k_norm": (HEAD,)}
_ATTENTION: Shapes = {
    "attn_q": _SQUARE,
    "attn_k": (WIDTH, KV),
    "attn_v": (WIDTH, KV),
    "attn_output": _SQUARE,
}
_FUSED_ATTENTION: Shapes = {"attn_qkv": (WIDTH, WIDTH + 2 * KV), "attn_output": _SQUARE}
_PLAIN: Shapes = {"ffn_up": (WIDTH, HIDDEN), "ffn_down": (HIDDEN, WIDTH)}
_GATED: Shapes = _PLAIN | {"ffn_gate": (WIDTH, HIDDEN)}
_MIXTURE: Shapes = {"ffn_gate_inp": (WIDTH, EXPERTS)} | {
    f"{name}_exps": (*shape, EXPERTS) for name, shape in _GATED.items()
}
_DENSE = _NORMS | _ATTENTION | _GATED
_MAMBA: Shapes = {
    "attn_norm": _VECTOR,
    "ssm_in": (WIDTH, 2 * INNER),
    "ssm_conv1d": (4, INNER),
    "ssm_conv1d.bias": (INNER,),
    "ssm_x": (INNER, RANK + 2 * STATE),
    "ssm_dt": (RANK, INNER),
    "ssm_dt.bias": (INNER,),
    "ssm_a.": (STATE, INNER),
    "ssm_d.": (INNER,),
    "ssm_out": (INNER, WIDTH),
}
_MIXTURE_KEYS = {"expert_count": EXPERTS, "expert_used_count": 2}
_MAMBA_KEYS = {
    "ssm.conv_kernel": 4,
    "ssm.inner_size": INNER,
    "ssm.state_size": STATE,
    "ssm.time_step_rank": RANK,
}


def sentencepiece() -> dict[str, object]:
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "\u2581", "ab"]
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.scores": [0.0] * TOKENS,
        "tokenizer.ggml.token_type": [2, 3, 3, *[6] * 256, 1, 1],
    }


def byte_pairs() -> dict[str, object]:
    # Bytes that do not print are written as the characters from U+0100 on.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letters = [chr(code) for code in (*printable, *range(256, 512 - len(printable)))]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": [
            "<|endoftext|>",
            "<|im_start|>",
            "<|im_end|>",
            *letters,
            "ab",
            "c d",
        ],
        "tokenizer.ggml.token_type": [3, 3, 3, *[1] * 258],
        "tokenizer.ggml.merges": ["a b"],
        "tokenizer.ggml.bos_token_id": 0,
        "tokenizer.ggml.eos_token_id": 2,
    }


def _word_pieces() -> dict[str, object]:
    special = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]"}
    return {
        "tokenizer.ggml.model": "bert",
        "tokenizer.ggml.tokens": [special.get(i, f"\u2581w{i}") for i in range(TOKENS)],
        "tokenizer.ggml.token_type": [3 if i in special else 1 for i in range(TOKENS)],
        "tokenizer.ggml.token_type_count": 2,
    }


def _biased(shapes: Shapes) -> Shapes:
    return shapes | {f"{name}.bias": shape[-1:] for name, shape in shapes.items()}


def _tensor(name: str, shape: tuple[int, ...]) -> Tensor:
    """A name gets ".weight" unless it is a bias, or ends in a dot to say that it has no suffix."""
    is_matrix = len(shape) > 1 and shape[0] >= WIDTH and shape[1] > EXPERTS and "pos" not in name
    full_name = name.rstrip(".") if name.endswith((".", ".bias")) else f"{name}.weight"
    return Tensor(full_name, shape, F16 if is_matrix else F32)


def _model(
    architecture: str,
    layers: list[Shapes],
    ends: Shapes = _ENDS,
    own_keys: Mapping[str, object] | None = None,
    vocabulary: Callable[[], dict[str, object]] = sentencepiece,
) -> Gguf:
    epsilon = "layer_norm_epsilon" if any("norm.bias" in name for name in ends) else None
    sizes: dict[str, object] = {
        "context_length": CONTEXT,
        "embedding_length": WIDTH,
        "feed_forward_length": HIDDEN,
        "block_count": len(layers),
        "attention.head_count": HEADS,
        "attention.head_count_kv": KV // HEAD,
        f"attention.{epsilon or 'layer_norm_rms_epsilon'}": 1e-5,
    }
    sizes.update(own_keys or {})
    keys: dict[str, object] = {"general.architecture": architecture, "general.name": "tiny"}
    keys |= {f"{architecture}.{name}": value for name, value in sizes.items()} | vocabulary()
    shapes = ends | {
        f"blk.{number}.{name}": shape
        for number, layer in enumerate(layers)
        for name, shape in layer.items()
    }
    return Gguf(keys, [_tensor(name, shape) for name, shape in shapes.items()])


def _llama(kind: int = F16, parts: int = 1) -> Gguf:
    model = _model("llama", [_DENSE] * 2, _ENDS | _HEAD)
    tensors = [replace(each, kind=kind) if each.kind == F16 else each for each in model.tensors]
    return replace(model, tensors=tensors, parts=parts)


def _qwen(architecture: str, layer: Shapes, own_keys: Mapping[str, object] | None = None) -> Gguf:
    model = _model(architecture, [layer] * 2, _ENDS | _HEAD, own_keys, byte_pairs)
    model.keys["tokenizer.chat_template"] = CHAT_TEMPLATE
    return model


def _gemma(architecture: str, extra: Shapes) -> Gguf:
    layer = _DENSE | _POST_NORMS | extra
    keys = {"attention.sliding_window": 64, "context_length": 8192}
    # Only every sixth layer of Gemma 3 attends to the whole context, and llama.cpp needs one.
    return _model(architecture, [layer] * 6, own_keys=keys)


def _with_layer_norms(architecture: str, attention: Shapes, extra_ends: Shapes) -> Gguf:
    ends = _ENDS | {"output_norm.bias": _VECTOR} | extra_ends
    return _model(architecture, [_biased(_NORMS | attention | _PLAIN)] * 2, ends, None, byte_pairs)


def _encoder(architecture: str, layer: Shapes, extra_ends: Shapes) -> Gguf:
    norms = _biased({"attn_output_norm": _VECTOR, "layer_output_norm": _VECTOR})
    ends = {"token_embd": _TABLE, "token_types": (WIDTH, 2)} | extra_ends
    ends |= _biased({"token_embd_norm": _VECTOR})
    keys = {"attention.causal": False, "pooling_type": 1}
    return _model(architecture, [layer | norms] * 2, ends, keys, _word_pieces)


def _jamba() -> Gguf:
    norms: Shapes = {"ssm_dt_norm": (RANK,), "ssm_b_norm": (STATE,), "ssm_c_norm": (STATE,)}
    layers = [_MAMBA | norms | _NORMS | _GATED, _NORMS | _ATTENTION | _MIXTURE]
    keys = _MAMBA_KEYS | _MIXTURE_KEYS | {"attention.head_count_kv": [0, KV // HEAD]}
    return _model("jamba", layers, own_keys=keys)


def _lfm2() -> Gguf:
    convolution: Shapes = {
        "shortconv.conv": (3, WIDTH),
        "shortconv.in_proj": (WIDTH, 3 * WIDTH),
        "shortconv.out_proj": _SQUARE,
    }
    keys = {"shortconv.l_cache": 3, "attention.head_count_kv": [0, KV // HEAD]}
    ends: Shapes = {"token_embd": _TABLE, "token_embd_norm": _VECTOR}
    return _model("lfm2", [_NORMS | _GATED | convolution, _DENSE | _HEAD_NORMS], ends, keys)


_POSITIONS: Shapes = {"position_embd": (WIDTH, CONTEXT)}
_WHOLE_NORMS: Shapes = {"attn_q_norm": _VECTOR, "attn_k_norm": (KV,)}
_QKV_BIASES: Shapes = {"attn_q.bias": _VECTOR, "attn_k.bias": (KV,), "attn_v.bias": (KV,)}
_PHI3 = _NORMS | _FUSED_ATTENTION | _PLAIN | {"ffn_up": (WIDTH, 2 * HIDDEN)}

MAKERS: dict[str, Callable[[], Gguf]] = {
    "llama": _llama,
    "llama-bf16": partial(_llama, BF16),
    "llama-q8_0": partial(_llama, Q8_0),
    "llama-q4_0": partial(_llama, Q4_0),
    "llama-q4_k": partial(_llama, Q4_K),
    "llama-split": partial(_llama, parts=3),
    "qwen2": partial(_qwen, "qwen2", _DENSE | _QKV_BIASES),
    "qwen3": partial(_qwen, "qwen3", _DENSE | _HEAD_NORMS),
    "gemma2": partial(_gemma, "gemma2", {}),
    "gemma3": partial(_gemma, "gemma3", _HEAD_NORMS),
    "phi3": partial(_model, "phi3", [_PHI3] * 2, _ENDS | _HEAD),
    "olmo2": partial(
        _model, "olmo2", [_ATTENTION | _GATED | _POST_NORMS | _WHOLE_NORMS] * 2, _ENDS | _HEAD
    ),
    "starcoder": partial(_with_layer_norms, "starcoder", _FUSED_ATTENTION, _POSITIONS),
    "starcoder2": partial(_with_layer_norms, "starcoder2", _ATTENTION, {}),
    "mixtral": partial(_model, "llama", [_NORMS | _ATTENTION | _MIXTURE] * 2, _ENDS, _MIXTURE_KEYS),
    "qwen3moe": partial(
        _qwen,
        "qwen3moe",
        _NORMS | _ATTENTION | _HEAD_NORMS | _MIXTURE,
        _MIXTURE_KEYS | {"expert_feed_forward_length": HIDDEN},
    ),
    "mamba": partial(_model, "mamba", [_MAMBA] * 2, _ENDS, _MAMBA_KEYS),
    "jamba": _jamba,
    "lfm2": _lfm2,
    "bert": partial(_encoder, "bert", _biased(_ATTENTION | _PLAIN), _POSITIONS),
    "nomic-bert": partial(_encoder, "nomic-bert", _FUSED_ATTENTION | _GATED, {}),
}
