"""The memory stage on vLLM's CUDA builds. tools/accuracy holds its figures against real starts."""

import json
import shlex

import pytest
from harness import ARCHREG, Sandbox, installed_engine, shared_models
from real_shapes import llama_8b, qwen3_vl_with_processor

GIB = 1 << 30
VERSIONS = ["0.10.2", "0.11.0", "0.13.0", "0.19.0", "0.29.0", "newest"]
LLAMA = "meta-llama-3.1-8b"
WEIGHTS_OF_LLAMA = 14.99 * GIB


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("memory"))


def check(box, model, device, arguments="", version="newest", options=()):
    folder = shared_models() / model
    engine = f"vllm={installed_engine(f'vllm-{version}')}"
    options = ("--json", "--timeout", "600", "--engine", engine, "--device", device, *options)
    words = (
        *options,
        "--fix-budget",
        "0",
        "--allow",
        "absent-files",
        "--",
        *shlex.split(arguments),
    )
    result = json.loads(box.run(ARCHREG, "check", folder, *words).stdout)["results"][0]
    return result, result["rehearsal"]["memory"]


def shortage_of(result):
    assert (result["verdict"], result["diagnosis"]["cause"]) == ("refused", "too_large"), result
    assert result["rehearsal"]["stages"]["memory"] == "failed"
    return result["diagnosis"]["evidence"]["shortage"]


@pytest.mark.parametrize("version", VERSIONS)
def test_the_longest_context_starts_and_the_limit_is_too_close(box, version):
    result, memory = check(box, LLAMA, "L4", version=version)
    assert shortage_of(result) == "sequence"
    assert memory["weights_bytes"] == pytest.approx(WEIGHTS_OF_LLAMA, rel=0.005)
    assert memory["kv_bytes"] == pytest.approx(16 * GIB, rel=0.001)
    parts = ("weights_bytes", "activation_bytes", "runtime_bytes", "kv_available_bytes")
    assert sum(memory[each] for each in parts) == memory["usable_bytes"] <= memory["device_bytes"]

    longest = memory["max_context_length"]
    result, fitted = check(box, LLAMA, "L4", f"--max-model-len {longest}", version)
    assert result["verdict"] == "starts" and fitted["kv_tokens"] > longest
    result, _ = check(box, LLAMA, "L4", f"--max-model-len {fitted['kv_tokens']}", version)
    assert result["verdict"] == "not_judged"
    assert "too close" in result["diagnosis"]["summary"]


@pytest.mark.parametrize(
    ("model", "device", "arguments", "version", "shortage"),
    [
        (LLAMA, "H100", "--gpu-memory-utilization 0.1", "newest", "weights"),
        (LLAMA, "L4", "--max-model-len 2048 --kv-cache-memory-bytes 60G", "newest", "cache"),
        (LLAMA, "L4", "--max-model-len 2048 --max-num-seqs 2048", "0.11.0", "batch"),
        (
            LLAMA,
            "H100",
            "--max-num-batched-tokens 65536 --kv-cache-memory-bytes 60G",
            "0.19.0",
            "cache",
        ),
        (LLAMA, "H100", "--gpu-memory-utilization 1", "0.19.0", "share"),
        ("llama-3.1-70b-instruct-fp8", "L4", "--cpu-offload-gb 1", "newest", "weights"),
        ("qwen3.5-27b", "H100", "", "newest", "state_blocks"),
        ("deepseek-r1", "H100", "-tp 8", "newest", "weights"),
        # This version loads all the weights before it quantises any.
        ("mixtral-8x7b-v0.1", "H100", "--quantization fp8", "0.10.2", "weights"),
    ],
)
def test_each_shortage_is_told_apart(box, model, device, arguments, version, shortage):
    assert shortage_of(check(box, model, device, arguments, version)[0]) == shortage


@pytest.mark.parametrize(
    ("arguments", "gibibytes"),
    [
        ("--cpu-offload-gb 4", 10.9),
        ("--quantization fp8", 8.49),
        ("--enable-lora --max-loras 4 --max-lora-rank 64", 16.3),
        ("-tp 2 -pp 2", 3.77),
    ],
)
def test_flags_move_the_weights(box, arguments, gibibytes):
    result, memory = check(box, LLAMA, "H100", arguments)
    assert result["verdict"] == "starts"
    assert memory["weights_bytes"] == pytest.approx(gibibytes * GIB, rel=0.02)


def test_a_given_cache_that_is_too_small_is_not_the_devices_fault(box):
    result, _ = check(box, LLAMA, "H100", "--kv-cache-memory-bytes 1G")
    assert shortage_of(result) == "sequence"
    assert result["diagnosis"]["culprit"] == "--kv-cache-memory-bytes"
    assert "devices" not in result["diagnosis"]["remedy"]
    _, memory = check(box, LLAMA, "H100", "--num-gpu-blocks-override 100")
    assert memory["kv_available_bytes"] == memory["kv_tokens"] * memory["kv_bytes_per_token"] > 0


def test_tables_that_the_build_stage_has_made_are_counted_again(box):
    recorded = 8.58 * GIB  # A real start of Gemma 3 4B, of which RoPE's tables are 0.56.
    _, memory = check(box, "gemma3-multimodal", "H100", "--max-model-len 8192", "0.19.0")
    assert memory["weights_bytes"] == pytest.approx(recorded, rel=0.005)


def test_an_automatic_context_is_what_fits(box):
    result, memory = check(box, LLAMA, "L4", "--max-model-len auto")
    assert result["verdict"] == "starts"
    assert 0.99 * memory["kv_tokens"] < memory["context_length"] <= memory["kv_tokens"] < 131072


@pytest.mark.parametrize("version", ["0.10.2", "newest"])
@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("qwen3-30b-a3b-fp8", "-dp 2 --enable-expert-parallel"),
        (
            "deepseek-r1",
            """-tp 8 --speculative-config '{"method":"deepseek_mtp","num_speculative_tokens":1}'""",
        ),
        ("gpt-oss-20b", ""),
    ],
)
def test_other_kinds_of_model_are_counted(box, model, arguments, version):
    result, memory = check(box, model, "H200", arguments, version)
    assert result["verdict"] == "starts", result["diagnosis"]
    assert memory["activation_bytes"] > GIB


def test_a_whole_model_that_is_quantised_at_load_starts(box):
    result, memory = check(box, llama_8b(box.root / "8b"), "H100", "--quantization fp8 -tp 2")
    assert (result["verdict"], result["allowed"]) == ("starts", [])
    assert memory["weights_bytes"] == pytest.approx(8.49 * GIB / 2, rel=0.02)


def test_an_encoder_is_counted_where_its_processor_is_there(box):
    recorded = 105.89 * GIB  # A real start of this version on an H200.
    folder = qwen3_vl_with_processor(box.root / "vision")
    _, counted = check(box, folder, "H200", version="0.19.0")
    _, guessed = check(box, "qwen3-vl-8b-instruct", "H200", version="0.19.0")
    assert counted["error_bytes"] < guessed["error_bytes"]
    assert abs(counted["kv_available_bytes"] - recorded) < GIB / 2
