"""Files that a launch names beside the model."""

from __future__ import annotations

from .gguf_families import WIDTH
from .gguf_files import F16, F32, Gguf, Tensor


def lora_for(model: Gguf, target: Tensor) -> Gguf:
    rank = 8
    keys = {
        "general.architecture": model.keys["general.architecture"],
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": 16.0,
    }
    halves = [
        Tensor(f"{target.name}.lora_a", (target.shape[0], rank)),
        Tensor(f"{target.name}.lora_b", (rank, target.shape[1])),
    ]
    return Gguf(keys, halves)


def projector(text_width: int = WIDTH, kind: str = "gemma3") -> Gguf:
    """A vision encoder of one layer, laid out as Gemma 3's is."""
    width, patch, image = 64, 8, 64
    keys: dict[str, object] = {
        "general.architecture": "clip",
        "clip.has_vision_encoder": True,
        "clip.projector_type": kind,
        "clip.use_gelu": True,
        "clip.vision.embedding_length": width,
        "clip.vision.feed_forward_length": 2 * width,
        "clip.vision.projection_dim": text_width,
        "clip.vision.block_count": 1,
        "clip.vision.image_size": image,
        "clip.vision.patch_size": patch,
        "clip.vision.attention.head_count": 2,
        "clip.vision.attention.layer_norm_epsilon": 1e-6,
        "clip.vision.image_mean": [0.5] * 3,
        "clip.vision.image_std": [0.5] * 3,
    }
    biased: dict[str, tuple[int, ...]] = {
        "v.patch_embd": (patch, patch, 3, width),
        "v.post_ln": (width,),
        "v.blk.0.ln1": (width,),
        "v.blk.0.ln2": (width,),
        "v.blk.0.ffn_up": (width, 2 * width),
        "v.blk.0.ffn_down": (2 * width, width),
        **{f"v.blk.0.attn_{part}": (width, width) for part in ("q", "k", "v", "out")},
    }
    tensors = [
        Tensor("v.position_embd.weight", (width, (image // patch) ** 2)),
        Tensor("mm.soft_emb_norm.weight", (width,)),
        Tensor("mm.input_projection.weight", (text_width, width)),
    ]
    for name, shape in biased.items():
        tensors.append(Tensor(f"{name}.weight", shape, F16 if len(shape) > 1 else F32))
        tensors.append(Tensor(f"{name}.bias", shape[-1:]))
    return Gguf(keys, tensors)
