"""LoRA adapters for the small Llama and Mixtral, and what vLLM makes of each."""

from vllm_folders import config_alone, write_tensors

BASE = "org/the-base"
STEM = "base_model.model.model.layers"
PROJECTIONS = {f"self_attn.{part}_proj": (64, 64) for part in "qkvo"}
MLP = {"mlp.gate_proj": (128, 64), "mlp.up_proj": (128, 64), "mlp.down_proj": (64, 128)}
EXPERTS = {
    f"block_sparse_moe.experts.{number}.{part}": shape
    for number in range(4)
    for part, shape in {"w1": (128, 64), "w2": (64, 128), "w3": (128, 64)}.items()
}
MISMATCH = ("failed", "weights_mismatch")
LACKING = ("unsupported", "unsupported_feature")


def halves(modules=PROJECTIONS, rank=8, layers=2, stem=STEM):
    return {
        f"{stem}.{layer}.{module}.lora_{half}.weight": shape
        for layer in range(layers)
        for module, (outputs, inputs) in modules.items()
        for half, shape in (("A", (rank, inputs)), ("B", (outputs, rank)))
    }


def adapter(path, shapes, **config):
    usual = {"r": 8, "lora_alpha": 16, "target_modules": ["q_proj"], "peft_type": "LORA"}
    config_alone(path, "adapter_config.json", **usual | config, base_model_name_or_path=BASE)
    if shapes is not None:
        write_tensors(path / "adapter_model.safetensors", shapes)
    return path


def loading_adapters(root):
    """vLLM starts with all of these. Each has the words of its warning, or None if it is sound."""
    cases = {
        "whole": (halves(PROJECTIONS | MLP), None),
        "values": (halves({"self_attn.v_proj": (64, 64)}, layers=1), None),
        "compiled": (halves(stem=STEM.replace("model.layers", "_orig_mod.model.layers")), "_orig"),
        "deeper": (halves(layers=3), "layers.2.self_attn.k_proj.lora_A.weight and 7 more"),
        "narrower": (halves({"self_attn.q_proj": (48, 64)}), "[48, 8], where the model needs [64"),
    }
    return {adapter(root / name, shapes): words for name, (shapes, words) in cases.items()}


# The tensors, the config, and the verdict.
REFUSED = {
    "rank": (halves(rank=48), {"r": 48}, ("failed", "invalid_argument", "rank 48")),
    "rank-past-all": (halves(), {"r": 1024}, (*LACKING, "as high as 1024")),
    "misstated": (halves(rank=32), {}, (*MISMATCH, "states a rank of 8, and the tensors have 32")),
    "wider": (halves({"self_attn.q_proj": (96, 96)}), {}, (*MISMATCH, "needs [8, 64]")),
    "target": (halves({"attn.c_attn": (64, 64)}), {}, (*MISMATCH, BASE)),
    "tokens": (
        halves() | {"base_model.model.model.embed_tokens.weight": (300, 64)},
        {},
        (*MISMATCH, "tokens were added"),
    ),
    "empty": ({}, {}, (*MISMATCH, "lacks q_proj.lora_A.weight")),
    "dora": (halves(), {"use_dora": True}, (*LACKING, "DoRA")),
    "saved": (halves(), {"modules_to_save": ["lm_head"]}, (*LACKING, "modules_to_save")),
    "no-weights": (None, {}, ("failed", "incomplete_model", "adapter_model.safetensors")),
}
