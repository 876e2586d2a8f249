"""`archreg fit` on real configs: each plan starts, and no way to split over fewer GPUs does.

The checks are fresh ones, and those with the same GPU and arguments share an import.
"""

import collections
import json

from harness import installed_engine, shared_models

DEVICES = ("L4", "L40S", "A100-80GB", "H100")
# Each with its --context and --concurrency, if it has them.
MODELS = {
    "models/meta-llama-3.1-8b": (),
    "models/qwen3-0.6b": (32768, 8),
    "models/mixtral-8x7b-v0.1": (),
    "models/gpt-oss-20b": (),
    "models/granite-3.3-8b-instruct-fp8": (),
    "models/qwen3-30b-a3b-fp8": (),
    "models/llama-3.1-70b-instruct-fp8": (8192, 1),
    "models/devstral-small-2507": (32768, 1),
    "models/nemotron-3-nano-30b-a3b-bf16": (),
    "models/ipex-phi": (),
    "models/ipex-opt": (),
    "gpu-starts/configs/codellama-34b-instruct-hf": (),
    "gpu-starts/configs/deepseek-v2-lite": (),
    "gpu-starts/configs/llama-2-7b-hf": (4096, 8),
    "gpu-starts/configs/qwen2.5-0.5b": (),
    "gpu-starts/configs/qwen2.5-14b": (32768, 1),
    "gpu-starts/configs/qwen2.5-7b-instruct": (),
    "gpu-starts/configs/qwen3-4b": (),
    "gpu-starts/configs/qwen3-8b": (),
    "gpu-starts/configs/qwen3-32b": (),
}


def splits_below(count):
    sizes = range(1, count)
    return [(tensor, stages) for tensor in sizes for stages in sizes if tensor * stages < count]


def holds(answer, concurrency):
    if answer.get("verdict") != "starts":
        return False
    memory = answer["results"][0]["rehearsal"]["memory"]
    room = memory["kv_available_bytes"] - memory["error_bytes"]
    return concurrency == 1 or room >= concurrency * memory["kv_bytes"]


def test_each_plan_starts_and_no_smaller_count_does(box):
    engine = f"vllm={installed_engine('vllm-newest')}"
    box.environment |= {"ARCHREG_ENGINES": engine, "ARCHREG_TIMEOUT": "600"}
    devices = [word for name in DEVICES for word in ("--device", name)]
    claims = collections.defaultdict(list)  # The models that do or do not start, by their launch.
    planless = []
    for name, wishes in MODELS.items():
        folder = shared_models().parent / name
        context, concurrency = wishes or (None, 1)
        asked = ["--context", str(context), "--concurrency", str(concurrency)] if wishes else []
        for plan in box.json("fit", folder, *devices, *asked)["plans"]:
            print(name, plan["device"], plan["devices"], plan.get("arguments"), flush=True)
            if plan["devices"] is None:
                planless.append((name, plan["device"], plan["diagnosis"]["summary"]))
                continue
            claims[(plan["device"], *plan["arguments"])].append((folder, concurrency, True))
            for tensor, stages in splits_below(plan["devices"]):
                words = ["--max-model-len", str(context)] if wishes else []
                words += ["--tensor-parallel-size", str(tensor)] if tensor > 1 else []
                words += ["--pipeline-parallel-size", str(stages)] if stages > 1 else []
                claims[(plan["device"], *words)].append((folder, concurrency, False))

    wrong = []
    for (device, *words), group in claims.items():
        options = ["--device", device, "--refresh", "--fix-budget", "0", "--allow", "absent-files"]
        options += ["--shm-size", "16GiB", "--json", *(each[0] for each in group)]
        document = json.loads(box.text("check", *options, "--", *words).stdout)
        for (folder, concurrency, starts), answer in zip(group, document.get("models", [document])):
            if holds(answer, concurrency) != starts:
                wrong.append((folder.name, device, words, answer["diagnosis"]))
    print(sum(map(len, claims.values())), "claims were checked")
    assert (wrong, planless) == ([], [])
