"""Broken launches of SGLang, as people type them. shared/gpu-starts has no refusal of SGLang's."""

import shlex
from pathlib import Path

from fix_cases import Broken
from harness import shared_cases
from sglang_launches import adapter, launch


def real(name):
    def model(_):
        shared = Path(shared_cases().__file__).parents[1]
        folders = (shared / "models" / name, shared / "gpu-starts/configs" / name)
        return next(filter(Path.exists, folders))

    return model


def tiny(box):
    """It has weights, a tokenizer and a template, and an adapter of rank 16 beside it."""
    model = launch(box.root / "rose")
    adapter(box.root / "adapter", {"q_proj": (64, 64), "v_proj": (64, 64)}, rank=16)
    return model


def broken(name, machine, model, arguments="", keeps="", faults=1, **variables):
    options = ["--device", *machine.split(), "--timeout", "600", "--fix-budget", "600"]
    options += [] if model is tiny else ["--allow", "absent-files"]
    words = shlex.split(arguments)
    return Broken(name, "sglang", model, words, options, variables, keeps.split(), faults)


SMALL, QWEN_4B, QWEN_8B = map(real, ("qwen3-0.6b", "qwen3-4b", "qwen3-8b"))
LLAMA, HYBRID = real("meta-llama-3.1-8b"), real("qwen3.5-27b")
FRACTION = "--mem-fraction-static"

CASES = [
    # Flags and values.
    broken("misspelt", "L4", SMALL, "--context-lenght 4096", "--context-length 4096"),
    broken(
        "flags-of-vllm",
        "L4",
        SMALL,
        "--max-model-len 8192 --gpu-memory-utilization 0.7 --enable-prefix-caching"
        " --max-num-seqs 64",
        "8192 0.7 64",
        faults=4,
    ),
    broken(
        "older-graph-flags",
        "H100",
        QWEN_8B,
        "--cuda-graph-max-bs 128 --disable-piecewise-cuda-graph",
        "--cuda-graph-max-bs-decode 128 disabled",
        faults=2,
    ),
    broken("types", "H100", SMALL, "--dtype bf16 --kv-cache-dtype fp8", "bfloat16 fp8_e4m3", 2),
    broken(
        "parsers-of-vllm",
        "H100",
        tiny,
        "--tool-call-parser llama3_json --enable-auto-tool-choice --reasoning-parser deepseek_r1",
        "llama3 deepseek-r1",
        faults=3,
    ),
    broken("log-level", "H100", tiny, "--log-level warn", "warning"),
    broken(
        "draft-and-page",
        "H100",
        SMALL,
        "--speculative-algorithm n-gram --page-size 48",
        "NGRAM",
    ),
    broken(
        "python-dict",
        "H100",
        SMALL,
        "--json-model-override-args \"{'rope_theta': 1000000}\"",
        "--json-model-override-args",
    ),
    # What the GPU or the model lacks.
    broken("fp4-cache", "L4", SMALL, "--kv-cache-dtype nvfp4"),
    broken("trtllm-on-ada", "L4", SMALL, "--attention-backend trtllm_mha --port 8000", "8000"),
    broken("fa3-on-blackwell", "B200", SMALL, "--attention-backend fa3"),
    broken("backend-for-sinks", "H100", real("gpt-oss-20b"), "--attention-backend flashinfer"),
    broken("not-awq", "H100", QWEN_8B, "--quantization awq"),
    broken("fp8-of-floats", "H100", SMALL, "--quantization fp8 --dtype float32", "fp8"),
    broken(
        "other-method-and-context",
        "H100",
        real("qwen3-30b-a3b-fp8"),
        "--quantization gptq --context-length 1000000",
        faults=2,
    ),
    broken("past-the-context", "H100", QWEN_8B, "--context-length 131072", "40960"),
    # Splits.
    broken("three-ways", "H100", LLAMA, "--tp 3", "2"),
    broken("blocks-of-experts", "H100", real("qwen3-235b-a22b-fp8"), "--tp 8", "8 --ep-size"),
    broken("replicas", "H100 --devices 2", QWEN_8B, "--dp-size 4", "2"),
    # Flags that need or exclude each other.
    broken("lora-alone", "H100", SMALL, "--enable-lora", "--enable-lora"),
    broken("lora-rank", "L4", tiny, "--lora-paths a=adapter --max-lora-rank 8", "a=adapter 16"),
    broken("two-caches", "H100", SMALL, "--enable-hierarchical-cache --disable-radix-cache"),
    # Variables.
    broken("partition", "H100", QWEN_8B, "--pp-size 2", "2", SGLANG_PP_LAYER_PARTITION="10,10"),
    broken("log-file", "H100", tiny, SGLANG_LOGGING_CONFIG_PATH="/absent"),
    # Memory.
    broken("cautious-default", "L4", LLAMA, keeps=FRACTION),
    broken("greedy-fraction", "H100", LLAMA, f"{FRACTION} 0.99", FRACTION),
    broken("close-fraction", "H100", LLAMA, f"{FRACTION} 0.195", FRACTION),
    broken("percent", "H100", LLAMA, f"{FRACTION} 85", "0.85"),
    broken("huge-chunk", "L4", QWEN_4B, "--chunked-prefill-size 65536"),
    broken("huge-graphs", "L4", QWEN_4B, f"--cuda-graph-max-bs-decode 4096 {FRACTION} 0.9"),
    broken("request-table", "H100", real("llama-4-scout-17b-16e-instruct"), "--tp 4", "4"),
    broken("many-states", "H100", HYBRID, "--max-mamba-cache-size 500"),
    broken("no-state", "H100", HYBRID, f"{FRACTION} 0.665"),
    broken("more-gpus", "L40S", real("qwen3-32b"), keeps="--tp-size 2"),
    broken("offload", "L4 --devices 1", real("qwen3-14b"), keeps="--cpu-offload-gb"),
    broken(
        "four-faults",
        "L4",
        LLAMA,
        "--tensor-paralel-size 3 --max-model-len 200000 --gpu-memory-utilization 0.98",
        faults=4,
    ),
]
