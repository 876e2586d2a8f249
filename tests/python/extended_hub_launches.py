"""Real engines, on launches whose model, tokenizer, adapter and draft are all on a hub."""

import json
import shlex

import lora_folders
import pytest
from harness import installed_engine, shared_cases

VLLM = [
    *("vllm", "serve", "org/model", "--tokenizer", "org/words", "--speculative-config"),
    json.dumps({"method": "draft_model", "model": "org/draft", "num_speculative_tokens": 2}),
    *("--enable-lora", "--lora-modules", "a=org/adapter"),
]
SGLANG = [
    *("sglang", "serve", "--model-path", "org/model", "--tokenizer-path", "org/words"),
    *("--enable-lora", "--lora-paths", "a=org/adapter"),
]


@pytest.mark.parametrize(("engine", "launch"), [("vllm-newest", VLLM), ("sglang", SGLANG)])
def test_a_fix_is_proven_on_them_and_keeps_their_names(box, hub, engine, launch):
    for name in ("model", "draft", "words"):
        hub.add(f"org/{name}", shared_cases().hub(box.root / name))
    (box.root / "model/tokenizer.json").write_text("{")
    wide, targets = lora_folders.halves(rank=32), [f"{part}_proj" for part in "qkvo"]
    adapter = lora_folders.adapter(box.root / "adapter", wide, r=32, target_modules=targets)
    hub.add("org/adapter", adapter)
    options = ["--engine", f"{launch[0]}={installed_engine(engine)}", "--device", "H100"]
    options += ["--shm-size", "8GiB", "--timeout", "600", "--fix-budget", "600", "--json"]
    answer = json.loads(box.text("check", *options, "--", *launch, "--max-lora-rank", "8").stdout)
    assert answer["diagnosis"]["cause"] == "invalid_argument", answer["diagnosis"]
    assert shlex.split(answer["diagnosis"]["fix"]["command"]) == [*launch, "--max-lora-rank", "32"]
