"""The families of Hugging Face models that the oracle makes, and what keeps each of them tiny."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# A tokenizer gives these the ids from 0 on, and the 256 bytes follow.
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>", "<image>", "<|image_pad|>", "<|video_pad|>")


def _each(names: str, value: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), value)


# A config, and each config inside it, takes those of these keys that it has.
TINY = {
    **_each("hidden_size d_model n_embd embed_dim word_embed_proj_dim embedding_size dim", 128),
    **_each("intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim", 256),
    **_each("moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size", 128),
    **_each("num_hidden_layers n_layer n_layers num_layers num_decoder_layers depth", 2),
    **_each("encoder_layers decoder_layers num_key_value_heads num_experts_per_tok", 2),
    **_each("num_attention_heads n_head n_heads num_heads", 4),
    **_each("encoder_attention_heads decoder_attention_heads", 4),
    **_each("num_experts num_local_experts n_routed_experts", 4),
    **_each("head_dim d_kv", 32),
    **_each("max_position_embeddings n_positions original_max_position_embeddings", 256),
    **_each("bos_token_id decoder_start_token_id", 1),
    **_each("image_token_id image_token_index", 4),
    "vocab_size": 320,
    "pad_token_id": 0,
    "eos_token_id": 2,
    "image_size": 56,
    "patch_size": 14,
}


@dataclass(frozen=True)
class Family:
    model_type: str
    auto_class: str = "AutoModelForCausalLM"
    config: Mapping[str, Any] = field(default_factory=dict)  # What TINY does not settle.
    files: Mapping[str, Any] = field(default_factory=dict)  # Further JSON files, by name.
    has_tokenizer: bool = True
    is_sharded: bool = False
    quantisation: str = ""  # A scheme of compressed-tensors.
    is_for_vllm: bool = True


def _encoder(model_type: str, auto_class: str = "AutoModel", **rest: Any) -> Family:
    return Family(model_type, auto_class, **rest)


def _text_to_text(model_type: str) -> Family:
    return Family(model_type, "AutoModelForSeq2SeqLM", is_for_vllm=False)


def _images(model_type: str, processor: str, **config: Any) -> Family:
    files = {"preprocessor_config.json": {"image_processor_type": processor}}
    auto_class = "AutoModelForImageClassification"
    return Family(model_type, auto_class, config, files, has_tokenizer=False, is_for_vllm=False)


def _qwen_vision(model_type: str, **vision: Any) -> Family:
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [4, 6, 6]}
    config = {
        "text_config": {"rope_parameters": rope},
        "vision_config": vision,
        "image_token_id": 5,
        "video_token_id": 6,
    }
    size = {"shortest_edge": 56 * 56, "longest_edge": 112 * 112}
    processor = {"image_processor_type": "Qwen2VLImageProcessor", "size": size}
    files = {"preprocessor_config.json": processor}
    return Family(model_type, "AutoModelForImageTextToText", config, files)


_LLAVA_FILES = {
    "preprocessor_config.json": {
        "image_processor_type": "CLIPImageProcessor",
        "size": {"shortest_edge": 56},
        "crop_size": {"height": 56, "width": 56},
    },
    "processor_config.json": {
        "processor_class": "LlavaProcessor",
        "patch_size": 14,
        "num_additional_image_tokens": 1,
        "vision_feature_select_strategy": "default",
    },
}
_WHISPER_FILES = {"preprocessor_config.json": {"feature_extractor_type": "WhisperFeatureExtractor"}}
_LATENT = {"kv_lora_rank": 512, "q_lora_rank": 64, "num_key_value_heads": 4, "head_dim": 64}
_GROUPS = {"first_k_dense_replace": 1, "topk_method": "noaux_tc", "n_group": 1, "topk_group": 1}
_MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 32, "mamba_d_state": 16, "mamba_chunk_size": 16}
_DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_JAMBA = {
    "attn_layer_period": 2,
    "attn_layer_offset": 1,
    "use_mamba_kernels": False,
    "mamba_dt_rank": 8,
}
_PLAIN = "mistral qwen3 gemma gemma2 gemma3_text phi phi3 gpt2 gpt_neox opt bloom olmo2 granite"

FAMILIES: dict[str, Family] = {
    # These are dense.
    "llama": Family("llama"),
    "qwen2": Family("qwen2", config={"tie_word_embeddings": True}, is_sharded=True),
    **{name: Family(name) for name in _PLAIN.split()},
    "stablelm": Family("stablelm", is_sharded=True),
    "starcoder2": Family("starcoder2"),
    "cohere": Family("cohere"),
    "falcon": Family("falcon"),
    "gptj": Family("gptj", config={"rotary_dim": 16}),
    # These are mixtures of experts.
    "mixtral": Family("mixtral", is_sharded=True),
    "qwen2_moe": Family("qwen2_moe"),
    "qwen3_moe": Family("qwen3_moe"),
    "olmoe": Family("olmoe", config={"num_key_value_heads": 4}),
    "granitemoe": Family("granitemoe"),
    "glm4_moe": Family("glm4_moe", config={**_GROUPS, "head_dim": 32}),
    "deepseek_v3": Family("deepseek_v3", config={**_LATENT, **_GROUPS}),
    "gpt_oss": Family("gpt_oss", config={"head_dim": 64, "max_position_embeddings": 4096}),
    # These keep a recurrent state, alone or beside attention.
    "mamba": Family("mamba"),
    "mamba2": Family("mamba2", config={"num_heads": 8, "n_groups": 1, "state_size": 16}),
    "jamba": Family("jamba", config=_JAMBA),
    "lfm2": Family("lfm2", config={"layer_types": ["conv", "full_attention"], "conv_dim": 128}),
    "falcon_h1": Family("falcon_h1", config={**_MAMBA, "mamba_d_ssm": 256}),
    "qwen3_next": Family("qwen3_next", config=_DELTA_NET, is_sharded=True),
    # These read images or sound.
    "llava": Family("llava", "AutoModelForImageTextToText", {"image_seq_length": 16}, _LLAVA_FILES),
    "qwen2_vl": _qwen_vision("qwen2_vl"),
    "qwen2_5_vl": _qwen_vision("qwen2_5_vl", out_hidden_size=128, fullatt_block_indexes=[1]),
    "whisper": Family("whisper", "AutoModelForSpeechSeq2Seq", {}, _WHISPER_FILES),
    "vit": _images("vit", "ViTImageProcessor"),
    "resnet": _images("resnet", "ConvNextImageProcessor", hidden_sizes=[16, 32], depths=[1, 1]),
    # These embed or classify.
    "bert": _encoder("bert"),
    "roberta": _encoder("roberta", config={"pad_token_id": 1}),
    "xlm-roberta": _encoder(
        "xlm-roberta", "AutoModelForSequenceClassification", config={"pad_token_id": 1}
    ),
    "modernbert": _encoder("modernbert", config={"cls_token_id": 1, "sep_token_id": 2}),
    "distilbert": _encoder("distilbert", "AutoModelForMaskedLM", is_for_vllm=False),
    # These have an encoder and a decoder.
    "t5": _text_to_text("t5"),
    "bart": _text_to_text("bart"),
    # These are quantised.
    "llama-w8a8": Family("llama", quantisation="W8A8"),
    "qwen3-w4a16": Family("qwen3", quantisation="W4A16"),
}
