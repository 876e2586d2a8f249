"""What vLLM's adapter proposes from its figures, and for flags that were removed."""

import dataclasses
import importlib.util
import json
import sys

import pytest
from harness import SOURCE

GIB, MIB = 1 << 30, 1 << 20


def adapter_module(name):
    spec = importlib.util.spec_from_file_location(name, SOURCE / f"plugins/vllm/{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


economies, translations = map(adapter_module, ("economies", "translations"))
BATCH = economies.Batch(sequences=256, tokens=2048, forward=GIB // 4, sampler=GIB)


def cache(context, state_block=0):
    """A GiB holds 8,192 tokens."""
    return economies.Cache(
        context, lambda tokens: tokens << 17, lambda room: min(room >> 17, context), state_block
    )


def gpu(room, spare=0, usable=90, **rest):
    sizes = (100 * GIB, int(usable * GIB), int(room * GIB), GIB // 4, int(spare * GIB))
    return economies.Device(*sizes, **{"batch": BATCH} | rest)


def given_cache(size, spare):
    return dataclasses.replace(gpu(size, spare, size, is_cache_given=True), error=0)


@pytest.mark.parametrize(
    ("device", "wanted", "first"),
    [
        (gpu(-3, 60, 30), cache(8192), "--gpu-memory-utilization 0.36"),
        (gpu(20, -1.5, 95), cache(8192), "--gpu-memory-utilization 0.93"),
        (gpu(-3, 5), cache(131072), "--gpu-memory-utilization 0.95 --max-model-len 12800"),
        (gpu(0.5), cache(4096), "--max-num-seqs 128"),
        (gpu(10, graphs=GIB), cache(4096, 100 * MIB), "--max-num-seqs 96"),
        (
            gpu(-0.9, graphs=GIB, charged_graphs=GIB),
            cache(2048),
            "--max-num-seqs 64 --enforce-eager",
        ),
        (given_cache(60, -50.5), cache(4096), "--kv-cache-memory-bytes 9G"),
        (given_cache(0.125, 40), cache(16384), "--kv-cache-memory-bytes 2112M"),
        (
            gpu(-6, batch=economies.Batch(256, 32768, 8 * GIB, 0, holds_context=True)),
            cache(32768),
            "--max-model-len 4096 --max-num-batched-tokens 4096",
        ),
        (gpu(-20, 5), cache(8192), None),
    ],
)
def test_the_first_saving_is_the_least_that_the_figures_allow(device, wanted, first):
    assert next(iter(economies.savings(device, wanted)), None) == first


@pytest.mark.parametrize(
    ("room", "weights", "changes"),
    [
        (-10, (99, 90, 1), ["--quantization fp8", "--cpu-offload-gb 12"]),
        (-10, (99, 0, 1), ["--cpu-offload-gb 12"]),
        (-600, (690, 0, 1), []),
        (
            -600,
            (690, 0, 8),
            ["--tensor-parallel-size 8 !--pipeline-parallel-size --cpu-offload-gb 5"],
        ),
    ],
)
def test_a_resort_is_proposed_only_if_it_leaves_room(room, weights, changes):
    total, quantisable, gpus = weights
    held = economies.Weights(total * GIB, quantisable * GIB, 1, gpus)
    assert economies.resorts(gpu(room), cache(4096), held) == changes


UNSET = "!VLLM_CPU_KVCACHE_SPACE --kv-cache-memory-bytes"


@pytest.mark.parametrize(
    ("context", "most", "is_all_free", "has_variable", "changes"),
    [
        (4096, 60, False, False, [f"{UNSET} 4G", f"{UNSET} 576M"]),
        (4096, 2.5, True, True, ["VLLM_CPU_KVCACHE_SPACE=2", f"{UNSET} 576M"]),
        (131072, 0.5, True, True, [f"{UNSET} 512M --max-model-len 3840"]),
        (4096, -1, True, False, []),
    ],
)
def test_a_cpu_gets_ever_smaller_caches(context, most, is_all_free, has_variable, changes):
    found = economies.cpu_savings(cache(context), int(most * GIB), is_all_free, has_variable)
    assert found == changes


def translated(folder, *arguments, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return translations.translation(f"unrecognized arguments: {arguments[0]}", arguments, folder)


def test_a_task_becomes_a_runner(tmp_path):
    assert translated(tmp_path, "--task=embed") == "!--task --runner pooling --convert embed"
    assert translated(tmp_path, "--task", "dance") == ""


def test_scaled_rope_keeps_the_models_theta_and_the_other_overrides(tmp_path):
    words = ("--rope-scaling", '{"type": "yarn", "factor": 4}', "--hf-overrides", '{"a": "b c"}')
    config = {"rope_theta": 1e6, "max_position_embeddings": 1000}
    *flags, overrides = translated(tmp_path, *words, **config).split(" ")
    assert flags == ["!--rope-scaling", "--hf-overrides"]
    rope = {"rope_theta": 1e6, "rope_type": "yarn", "factor": 4}
    assert json.loads(overrides) == {
        "a": "b c",
        "rope_parameters": rope | {"original_max_position_embeddings": 1000},
        "max_position_embeddings": 4000,
    }
    assert translated(tmp_path, "--rope-scaling", "yarn") == ""


def test_another_theta_keeps_the_scaling_of_a_nested_config(tmp_path):
    text = {"rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 10}}
    overrides = translated(tmp_path, "--rope-theta", "500", text_config=text).split(" ")[-1]
    rope = text["rope_parameters"] | {"rope_theta": 500}
    assert json.loads(overrides) == {"text_config": {"rope_parameters": rope}}
