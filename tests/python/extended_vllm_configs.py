"""Real configs, judged by their architectures, beside vLLM's own resolution."""

import json
from pathlib import Path

import pytest
from harness import SOURCE, model_index, shared_models
from slow_vllm import IS_CPU_BUILD, real_sandbox


@pytest.mark.skipif(not IS_CPU_BUILD, reason="the differences are those of the CPU build")
def test_verdicts_on_real_configs_agree_with_vllms_own_resolution(tmp_path):
    box = real_sandbox(tmp_path)
    box.json("list")
    paths = [shared_models() / row["path"] for row in model_index() if row["format"] == "hf_config"]
    configs = {f"configs/{path.parent.name}": path.read_bytes() for path in paths}
    for folder, config in configs.items():
        box.write(f"{folder}/config.json", config)
    oracle = SOURCE / "tests/python/vllm_resolves.py"
    box.run(box.python, oracle, *configs, ARCHREG_VLLM="0", VLLM_CACHE_ROOT="own")
    own = json.loads((box.root / "resolved.json").read_text())

    with box.daemon() as daemon:
        # Asked together, the indirect names share one import of vLLM.
        for config in configs.values():
            daemon.request("/v1/check", "POST", config)
        answers = {
            folder: daemon.settled("/v1/check", "POST", config, seconds=600)
            for folder, config in configs.items()
        }
    ours = {
        folder: answer["results"][0]["capabilities"]["architecture"]
        if answer["status"] == "supported"
        else None
        for folder, answer in answers.items()
    }
    # plugins/vllm/README.md explains these.
    differences = {
        Path(folder).name: (ours[folder], own[folder])
        for folder in configs
        if ours[folder] != own[folder]
    }
    assert len(configs) > 80 and differences == {
        "fla-mamba2-1b": ("Mamba2ForEmbedding", None),
        "ipex-albert-base-v1": (None, "TransformersForCausalLM"),
        "ipex-git": (None, "TransformersForCausalLM"),
        "ipex-maira2": (None, "not reached"),
        "ipex-t5": (None, "TransformersForCausalLM"),
        "llama-3_3-nemotron-super-49b-v1": ("DeciLMForCausalLM", "not reached"),
        "locateanything-autoround": (None, "not reached"),
        "text_encoder": (None, "TransformersEmbeddingModel"),
    }
