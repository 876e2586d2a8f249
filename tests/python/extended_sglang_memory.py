"""SGLang's memory stage, on real configs without their weights."""

import json
from pathlib import Path

import pytest
from harness import ARCHREG, Sandbox, installed_engine, shared_cases
from vllm_folders import check, check_each, rehearsal_of

GIB = 1 << 30
LLAMA, HYBRID = "models/meta-llama-3.1-8b", "models/qwen3.5-27b"
# GiB of parameters, from each model's count of them and their types.
FAMILIES = {
    LLAMA: 14.96,
    HYBRID: 50.96,
    "models/qwen3-30b-a3b-fp8": 29.04,
    "models/gemma-4-26b-a4b": 48.07,
    "gpu-starts/configs/deepseek-v2-lite": 29.26,
}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("sglang"))
    box.use_python(installed_engine("sglang") / "bin/python", "sglang")
    box.environment["ARCHREG_TIMEOUT"] = "600"
    box.options += ["--allow", "absent-files"]
    return box


def folder(name):
    return Path(shared_cases().__file__).parents[1] / name


def launch(box, machine, model, arguments="", fix_budget="0"):
    serve = ("sglang", "serve", folder(model), *arguments.split())
    return check(box, "--fix-budget", fix_budget, "--device", *machine.split(), "--", *serve)


def memory_of(answer):
    assert answer["verdict"] == "starts", answer["diagnosis"]["summary"]
    return rehearsal_of(answer)["memory"]


@pytest.fixture(scope="module")
def by_default(box):
    answers = check_each(box, [*map(folder, FAMILIES)], "--device", "H100")
    return {name: answers[folder(name).name] for name in FAMILIES}


@pytest.mark.parametrize("model", FAMILIES)
def test_each_family_is_weighed_and_its_figures_add_up(by_default, model):
    memory = memory_of(by_default[model])
    assert memory["weights_bytes"] / GIB == pytest.approx(FAMILIES[model], rel=0.02)
    parts = ("weights_bytes", "runtime_bytes", "kv_available_bytes")
    assert sum(map(memory.get, parts)) == memory["usable_bytes"] < memory["device_bytes"]


def test_the_default_fraction_gives_the_pool_of_a_recorded_start(by_default):
    memory = memory_of(by_default["models/qwen3-30b-a3b-fp8"])
    assert memory["kv_tokens"] == pytest.approx(392_920, rel=0.01)


@pytest.mark.parametrize(
    ("machine", "model", "arguments", "recorded_gib"),
    [
        # That version kept nothing back for images, where this one keeps 1,124 MiB.
        (
            "H200",
            "models/qwen3-vl-8b-instruct",
            "--mem-fraction-static 0.83876 --attention-backend flashinfer",
            100.12 - 1124 / 1024,
        ),
        (
            "H100",
            "gpu-starts/configs/qwen3-235b-a22b-fp8",
            "--tp 4 --mem-fraction-static 0.93",
            16.46,
        ),
    ],
)
def test_recorded_starts(box, machine, model, arguments, recorded_gib):
    room = memory_of(launch(box, machine, model, arguments))["kv_available_bytes"]
    assert room / GIB == pytest.approx(recorded_gib, abs=0.3)


def test_scales_are_repacked_for_blackwell(box):
    memory = memory_of(launch(box, "B200", "models/qwen3-30b-a3b-fp8"))
    assert memory["weights_bytes"] / GIB == pytest.approx(29.04, rel=0.01)


def test_a_context_beyond_the_pool_is_no_refusal(box):
    memory = memory_of(launch(box, "L4", LLAMA, "--mem-fraction-static 0.8"))
    assert 10_000 < memory["max_context_length"] == memory["kv_tokens"] < memory["context_length"]


@pytest.mark.parametrize(
    ("arguments", "weights_gib"),
    [
        ("--quantization fp8", 8.5),  # The embeddings and the head stay in 16 bits.
        ("--cpu-offload-gb 4", 11),
        ("--pp-size 2", 8.5),  # The first stage has the embeddings, and builds the head as well.
        # Eight slots of 168 million parameters, and those for the embeddings.
        ("--enable-lora --max-lora-rank 64 --lora-target-modules all", 18),
    ],
)
def test_flags_change_what_the_device_holds(box, arguments, weights_gib):
    memory = memory_of(launch(box, "H100", LLAMA, arguments))
    assert memory["weights_bytes"] / GIB == pytest.approx(weights_gib, abs=0.1)


@pytest.mark.parametrize(
    ("machine", "model", "arguments", "shortage"),
    [
        ("cuda:8.9:16GiB", LLAMA, "--context-length 2048", "weights"),
        # It would fit once it is quantised.
        ("H100", "models/mixtral-8x7b-v0.1", "--quantization fp8", "weights"),
        ("H100", HYBRID, "--mem-fraction-static 0.665", "state_blocks"),
        ("H100", HYBRID, "--max-mamba-cache-size 500", "cache"),
        ("L4", "models/gpt-oss-20b", "--swa-full-tokens-ratio 0.0001", "sequence"),
        ("H100", LLAMA, "--mem-fraction-static 0.99", "batch"),
    ],
)
def test_shortages_are_told_apart(box, machine, model, arguments, shortage):
    answer = launch(box, machine, model, arguments)
    diagnosis = answer["diagnosis"]
    assert (answer["verdict"], diagnosis["cause"]) == ("refused", "too_large"), diagnosis
    assert diagnosis["evidence"]["shortage"] == shortage


@pytest.mark.parametrize("fraction", [0.195, 0.96])
def test_a_launch_at_either_edge_is_too_close_to_call_and_the_advice_has_room(box, fraction):
    answer = launch(box, "H100", LLAMA, f"--mem-fraction-static {fraction}", fix_budget="600")
    assert answer["verdict"] == "not_judged" and "too close" in answer["diagnosis"]["summary"]
    diagnosis = answer["diagnosis"]
    assert diagnosis["fix"]["arguments"][0] == "--mem-fraction-static"
    assert len(diagnosis["fix"]["arguments"]) == 2 and diagnosis["search"]["rehearsals"] == 1


def test_more_ranks_than_gpus_are_refused(box):
    answer = launch(box, "H100 --devices 3", LLAMA, "--tp 2 --dp-size 2")
    assert answer["verdict"] == "refused" and "needs 4 GPUs" in answer["diagnosis"]["summary"]


@pytest.mark.parametrize(
    ("model", "context", "concurrency", "counts"),
    [
        # One L4 starts with a sixth of this context, and two hold it only past the default share.
        (LLAMA, 131072, 1, {"L4": 2, "H100": 1}),
        (HYBRID, 65536, 4, {"L40S": 2, "H100": 1}),
        ("models/gpt-oss-20b", 131072, 2, {"L4": 1, "H100": 1}),
    ],
)
def test_fit_gives_the_fewest_gpus_whose_pools_hold_the_requests(
    box, model, context, concurrency, counts
):
    words = ["--context", str(context), "--concurrency", str(concurrency), "--fix-budget", "600"]
    words += [word for device in counts for word in ("--device", device)]
    finished = box.run(ARCHREG, "fit", "--json", *box.options, *words, folder(model))
    plans = json.loads(finished.stdout)["plans"]
    assert {plan["device"]: plan["devices"] for plan in plans} == counts
    for plan in plans:
        assert plan["kv_tokens"] >= context * concurrency
        assert plan["memory"]["max_context_length"] == context
