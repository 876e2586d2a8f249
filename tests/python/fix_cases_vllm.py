"""Launches of vLLM that people get wrong, and the recorded refusals of real GPUs."""

import os
import shlex
import sys

from fix_cases import Broken
from harness import SOURCE, installed_engine, shared_cases, shared_models
from lora_folders import adapter, halves

sys.path.insert(0, str(SOURCE / "tests"))
from accuracy.records import read_records

RECORDS = SOURCE.parent / "shared/gpu-starts"
SMALL_CACHE = {"VLLM_CPU_KVCACHE_SPACE": "1"}
YARN = '{"rope_type":"yarn","factor":4.0,"original_max_position_embeddings":32768}'


def chat_model(_):
    return installed_engine("chat-model")


def config(name):
    def folder(_):
        recorded = shared_models().parent / "gpu-starts/configs" / name
        return recorded if recorded.exists() else shared_models() / name

    return folder


def with_adapter(shapes, rank=8):
    def folder(box):
        adapter(box.root / "adapter", shapes, r=rank)
        return shared_cases().hub(box.root / "model")

    return folder


def on_cpu(name, line, model=chat_model, variables=SMALL_CACHE, options="", keeps="", **rest):
    words = (shlex.split(line), options.split(), variables, keeps.split())
    return Broken(name, "vllm-cpu", model, *words, **rest)


def on_gpu(name, version, model, device, line, variables=None, options="", keeps="", **rest):
    options = ["--device", device, "--allow", "absent-files", *options.split()]
    words = (shlex.split(line), options, variables or {}, keeps.split())
    return Broken(name, f"vllm-{version}", config(model), *words, **rest)


def recorded_refusals():
    """Each on the nearest version that is installed."""
    for record in read_records(RECORDS / "starts.tsv") if RECORDS.exists() else ():
        if record.outcome.startswith("refused"):
            minor = int(record.release.split(".")[1]) if record.release else 19
            version = "0.10.2" if minor < 15 else "0.19.0" if minor < 28 else "newest"
            total = f"--memory-budget {round(record.device_gib * 1024)}MiB"
            words = (record.config, record.device, record.arguments)
            yield on_gpu(record.id, version, *words, options=total)


SMALL, LLAMA, ONE = "qwen3-0.6b", "meta-llama-3.1-8b", "--devices 1"
EAGER = "--enforce-eager"
CASES = [
    on_cpu("a slip", f"--max-model-lenght 2048 {EAGER}", keeps=f"2048 {EAGER}", runs_here=True),
    on_cpu("a context past the model's", f"--max-model-len 32768 {EAGER}", runs_here=True),
    on_cpu(
        "an old manifest",
        f"--disable-log-requests --swap-space 4 --dtype bf16 -tp 2 --seed 7 {EAGER}",
        keeps="--seed 7",
        faults=3,
        runs_here=True,
    ),
    on_cpu(
        "a share that no host has free",
        f"--gpu-memory-utilization 0.999 {EAGER}",
        variables={},
        runs_here=True,
    ),
    on_cpu(
        "a cache past the host", EAGER, variables={"VLLM_CPU_KVCACHE_SPACE": "4000"}, runs_here=True
    ),
    on_cpu(
        "a cache past the budget",
        EAGER,
        variables={"VLLM_CPU_KVCACHE_SPACE": "8"},
        options="--memory-budget 3GiB",
    ),
    on_cpu("a cache with a unit", EAGER, variables={"VLLM_CPU_KVCACHE_SPACE": "1GB"}),
    on_cpu("a cache too small for a chat", "--kv-cache-memory-bytes 1M", variables={}),
    on_cpu(
        "a Service named vllm",
        EAGER,
        variables=SMALL_CACHE | {"VLLM_PORT": "tcp://127.0.0.1:8000"},
        runs_here=True,
    ),
    on_cpu("a level of logging", "", variables=SMALL_CACHE | {"VLLM_LOGGING_LEVEL": "verbose"}),
    on_cpu(
        "tools without a parser",
        f"--enable-auto-tool-choice {EAGER}",
        keeps="--enable-auto-tool-choice",
        runs_here=True,
    ),
    on_cpu("another family's tool parser", "--enable-auto-tool-choice --tool-call-parser mistral"),
    on_cpu(
        "SGLang's tool parser",
        "--enable-auto-tool-choice --tool-call-parser qwen25",
        keeps="hermes",
    ),
    on_cpu(
        "reasoning of another model", "--enable-reasoning --reasoning-parser deepseek_r1", faults=2
    ),
    on_cpu(
        "Mistral's formats",
        f"--tokenizer-mode mistral --config-format mistral --load-format mistral {EAGER}",
        runs_here=True,
    ),
    on_cpu("pickles that it lacks", "--load-format pt"),
    on_cpu("a method that the weights lack", "--quantization awq --max-num-seqs 8", keeps="8"),
    on_cpu(
        "a task and a grammar",
        f"--task generate --guided-decoding-backend xgrammar {EAGER}",
        keeps="generate xgrammar",
        faults=2,
        runs_here=True,
    ),
    on_cpu("outputs logged alone", "--enable-log-outputs", keeps="--enable-log-outputs"),
    on_cpu("a batch below its requests", "--max-num-batched-tokens 64 --max-num-seqs 256"),
    on_cpu(
        "an adapter's rank",
        "--enable-lora --lora-modules sql=adapter",
        with_adapter(halves(rank=48), 48),
        keeps="64",
    ),
    on_cpu(
        "an adapter without LoRA",
        "--lora-modules sql=adapter",
        with_adapter(halves(rank=32), 32),
        keeps="--enable-lora 32",
    ),
    on_gpu("bfloat16 on a T4", "newest", SMALL, "T4", "--dtype bfloat16"),
    on_gpu("a cache's type that a T4 lacks", "newest", SMALL, "T4", "--kv-cache-dtype fp8"),
    on_gpu("a backend that a T4 lacks", "newest", SMALL, "T4", "--attention-backend FLASH_ATTN"),
    on_gpu(
        "SGLang's backend", "newest", SMALL, "L4", "--attention-backend triton", keeps="TRITON_ATTN"
    ),
    on_gpu(
        "a slip in a cache's type",
        "newest",
        SMALL,
        "H100",
        "--kv-cache-dtype fp8_e4m",
        keeps="fp8_e4m3",
    ),
    on_gpu(
        "SGLang's flags",
        "newest",
        SMALL,
        "L4",
        "--tp-size 2 --context-length 8192 --mem-fraction-static 0.8",
        keeps="2 8192 0.8",
        faults=3,
    ),
    on_gpu(
        "YaRN",
        "newest",
        "qwen3-8b",
        "H100",
        f"--rope-scaling '{YARN}' --max-model-len 131072",
        keeps="--hf-overrides 131072",
    ),
    on_gpu("an embedding task", "newest", SMALL, "L4", "--task embed", keeps="pooling"),
    on_gpu("the whole context on an L4", "newest", LLAMA, "L4", ""),
    on_gpu("a close call", "newest", LLAMA, "L4", "--max-model-len 36000"),
    on_gpu("a small share", "newest", LLAMA, "H100", "--gpu-memory-utilization 0.15", options=ONE),
    on_gpu(
        "a cache past the GPU",
        "newest",
        LLAMA,
        "L4",
        "--max-model-len 2048 --kv-cache-memory-bytes 60G",
        keeps="2048",
    ),
    on_gpu(
        "too few state blocks",
        "newest",
        "qwen3.5-27b",
        "H100",
        "--max-model-len 8192",
        keeps="8192",
    ),
    on_gpu("weights past the one GPU", "newest", "qwen3-14b", "L4", "", options=ONE),
    on_gpu(
        "more ranks than GPUs", "newest", SMALL, "L4", "-tp 4", options="--devices 2", keeps="2"
    ),
    on_gpu(
        "blocks of scales that a split cuts",
        "0.19.0",
        "qwen3-30b-a3b-fp8",
        "H100",
        "-tp 4",
        keeps="4",
    ),
    on_gpu(
        "experts of a dense model",
        "0.19.0",
        SMALL,
        "L4",
        "--enable-expert-parallel -tp 2",
        keeps="2",
    ),
    on_gpu(
        "a percentage and a rank",
        "0.19.0",
        SMALL,
        "L4",
        "--gpu-memory-utilization 85 --enable-lora --max-lora-rank 48",
        keeps="0.85 64",
        faults=2,
    ),
    on_gpu("all of the GPU", "0.19.0", LLAMA, "H100", "--gpu-memory-utilization 1"),
    on_gpu(
        "the old flags of a draft",
        "0.19.0",
        SMALL,
        "L4",
        "--speculative-model [ngram] --num-speculative-tokens 5 --ngram-prompt-lookup-max 4",
        keeps="5 4",
    ),
    on_gpu(
        "limits as pairs",
        "0.19.0",
        "qwen2.5-vl",
        "H100",
        "--limit-mm-per-prompt image=2",
        keeps="--limit-mm-per-prompt",
    ),
    on_gpu(
        "Gemma in float16",
        "0.19.0",
        "gemma3-multimodal",
        "L4",
        "--dtype float16 --max-model-len 8192",
    ),
    on_gpu(
        "whole prompts in a small batch",
        "0.19.0",
        SMALL,
        "L4",
        "--no-enable-chunked-prefill --max-num-batched-tokens 2048 --max-model-len 8192",
        keeps="8192",
    ),
    on_gpu(
        "weights past a quantised model's GPU", "0.19.0", "qwen3-30b-a3b-fp8", "L4", "", options=ONE
    ),
    on_gpu(
        "flags of a newer version",
        "0.10.2",
        SMALL,
        "H100",
        "--attention-backend FLASH_ATTN --max-cudagraph-capture-size 64",
        keeps="64",
        faults=2,
    ),
    on_gpu(
        "a backend's name",
        "0.10.2",
        SMALL,
        "H100",
        "",
        {"VLLM_ATTENTION_BACKEND": "FLASH_ATTENTION"},
        known_miss="vLLM falls back to its V0 engine, which is not rehearsed",
    ),
    on_gpu(
        "a rank between sizes",
        "0.10.2",
        SMALL,
        "H100",
        "--enable-lora --max-lora-rank 48",
        keeps="64",
    ),
    on_gpu(
        "too many requests at once",
        "0.10.2",
        LLAMA,
        "L4",
        "--max-model-len 2048 --max-num-seqs 2048",
        options=ONE,
        keeps="2048",
    ),
    on_gpu(
        "a split, a context and memory",
        "0.10.2",
        "qwen3-14b",
        "L4",
        "-tp 3 --max-model-len 128k",
        faults=2,
    ),
    *recorded_refusals(),
]


def cut_checkpoint(box):
    model = shared_cases().hub(box.root / "cut")
    os.truncate(model / "model.safetensors", 9000)
    return model


def with_own_code(box):
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    model = shared_cases().hub(
        box.root / "own",
        {"architectures": ["OwnForCausalLM"], "model_type": "own", "auto_map": classes},
    )
    (model / "own.py").write_text("raise SystemExit\n")
    return model


def without_a_layer(box):
    return shared_cases().hub(
        box.root / "noise", tensors={"model.layers.1.self_attn.k_proj.weight": None}
    )


# No arguments can fix these, each with the cause that it must get.
HOPELESS = [
    (on_cpu("a cut checkpoint", "--max-num-seqs 8", cut_checkpoint), "incomplete_model"),
    (on_cpu("an absent layer", "", without_a_layer), "weights_mismatch"),
    (on_cpu("a model's own code", "", with_own_code), "remote_code"),
    (
        on_cpu(
            "an adapter for another base",
            "--enable-lora --lora-modules sql=adapter",
            with_adapter(halves({"self_attn.q_proj": (96, 96)})),
        ),
        "weights_mismatch",
    ),
]
