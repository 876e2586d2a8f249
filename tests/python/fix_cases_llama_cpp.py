"""Launches of llama-server that people get wrong, on a build with --fit and on one from before."""

import shlex
import sys

from fix_cases import Broken
from harness import SOURCE
from llama_cpp_memory import HOST_BYTES, grown, llama_3

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import CHAT_TEMPLATE, MAKERS, TOKENS
from oracle.gguf_parts import lora_for

NEWER, OLDER = 9222, 6191
BOTH = (NEWER, OLDER)


def written(make):
    return lambda box: make().write(box.root / "m.gguf")


def chat(box):
    """It has an adapter and a template's file beside it."""
    model = MAKERS["qwen3"]()
    model.keys["tokenizer.chat_template"] = CHAT_TEMPLATE
    model.keys["tokenizer.ggml.tokens"][2] = "<|im_end|>"
    lora_for(model, model.tensor("blk.0.attn_q.weight")).write(box.root / "tuned.gguf")
    box.write("own.jinja", CHAT_TEMPLATE)
    return model.write(box.root / "m.gguf")


def jinja_only(box):
    """No built-in template is like its own."""
    model = MAKERS["qwen3"]()
    template = CHAT_TEMPLATE.replace("<|im_start|>", "### ").replace("<|im_end|>", "<|done|>")
    model.keys["tokenizer.chat_template"] = template
    model.keys["tokenizer.ggml.tokens"][2] = "<|done|>"
    model.keys["tokenizer.ggml.eos_token_id"] = 2
    return model.write(box.root / "m.gguf")


def llama_3_chat(box):
    model = MAKERS["qwen3"]()
    model.keys["tokenizer.ggml.tokens"][2] = "<|eot_id|>"
    return model.write(box.root / "m.gguf")


def small(family, context=262144):
    return written(lambda: grown(family, layers=12, hidden=1024, context=context))


LLAMA_8B = written(lambda: llama_3(tokens=TOKENS))
LLAMA_70B = written(lambda: llama_3(80, 8192, 28672, TOKENS))
EXPERTS = written(lambda: grown("qwen3moe", hidden=262144, context=32768))
BEYOND_THIS_HOST = written(lambda: grown("llama", hidden=HOST_BYTES // 2**14 // 256 * 256))


def broken(name, builds, line, keeps="", model=chat, options="", **further):
    return [
        Broken(
            f"{name}, b{build}",
            f"llama.cpp-{build}",
            model,
            shlex.split(line),
            options.split(),
            keeps=keeps.split(),
            **{"runs_here": "--device" not in options} | further,
        )
        for build in builds
    ]


FLAGS = [
    *broken("a slip in a name", BOTH, "--ctx-sise 512 --alias mine", "--ctx-size 512 mine"),
    *broken("an equals sign", BOTH, "--ctx-size=512 --parallel=2", "--ctx-size 512 --parallel 2"),
    *broken("one word for two", BOTH, "'-c 512' '--threads 1'", "-c 512 --threads 1"),
    *broken("a short name with two dashes", BOTH, "--ngl 99 --ctk q8_0", "99 q8_0"),
    *broken("a long name with one dash", [NEWER], "-ctx-size 512 -jinja", "512 --jinja"),
    *broken("a long dash", [NEWER], "-t 1 \u2013ctx-size 512", "--ctx-size 512"),
    *broken("-fa as a switch", [NEWER], "-fa -c 512", "-fa on -c 512"),
    *broken("-fa at the end", [NEWER], "-c 512 --flash-attn", "--flash-attn on"),
    *broken("-fa on", [OLDER], "-fa on -ctv q8_0", "-fa q8_0"),
    *broken("-fa auto", [OLDER], "-c 512 --flash-attn auto", "512"),
    *broken("-fa off", [OLDER], "-fa off -c 512", "512"),
    *broken("--log-colors as a switch", [NEWER], "--log-colors -t 1", "--log-colors on"),
    *broken("removed", [NEWER], "--draft-max 16 --draft-min 2", "--spec-draft-n-max 16 2"),
    *broken("not there yet", [OLDER], "--fit on --no-ui --temperature 0.5", "--no-webui 0.5"),
    *broken("long gone", BOTH, "--log-format text -spf p.txt -c 512", "512", faults=2),
    *broken("of llama-cli", [NEWER], "-cnv --color -i -c 512", "512", faults=3),
    *broken(
        "of llama-cpp-python",
        BOTH,
        "--n_ctx 512 --n_gpu_layers -1 --chat_format chatml --model_alias mine",
        "512 chatml mine",
        faults=3,
    ),
    *broken(
        "of vLLM",
        BOTH,
        "--max-model-len 512 --served-model-name mine --gpu-memory-utilization 0.9",
        "512 mine",
        faults=3,
    ),
    *broken("a slip in a guard", [NEWER], "--apikey opensesame", "--api-key", runs_here=False),
    *broken("a scale as a word", [NEWER], "--lora-scaled tuned.gguf 0.5", "--lora-scaled"),
    *broken(
        "a scale after a colon", [OLDER], "--lora-scaled tuned.gguf:0.5 -t 1", "--lora-scaled 0.5"
    ),
]

VALUES = [
    *broken("a cache type's short name", BOTH, "-ctk q8", "q8_0"),
    *broken("a cache type in capitals", [NEWER], "-ctk Q8_0 -ctv Q8_0", "q8_0", faults=2),
    *broken("a weight type for the cache", [NEWER], "--cache-type-k q4_k_m", "q4_0"),
    *broken("vLLM's cache type", BOTH, "--kv-cache-dtype fp8", "q8_0"),
    *broken("values without flash attention", [OLDER], "-ctk q8_0 -ctv q8_0", "-ctv --flash-attn"),
    *broken("values with it off", [NEWER], "-ctv q4_0 -fa off", "q4_0"),
    *broken("all layers", [OLDER], "-ngl all", "-ngl 999"),
    *broken("a pooling", BOTH, "--embedding --pooling avg", "--embedding mean"),
    *broken("a split mode", BOTH, "-sm layers", "layer"),
    *broken("a RoPE scaling", [NEWER], "--rope-scaling YaRN", "yarn"),
    *broken("too many slots", BOTH, "-c 4096 --parallel 512", "--parallel"),
    *broken(
        "Python for JSON", BOTH, "--jinja --chat-template-kwargs {enable_thinking:False}", "--jinja"
    ),
    *broken(
        "a template's name with Jinja",
        [NEWER],
        "--chat-template llama3",
        "llama3 --no-jinja",
        llama_3_chat,
    ),
    *broken("with --jinja given", BOTH, "--jinja --chat-template llama3", "llama3", llama_3_chat),
    *broken("another model's template", BOTH, "--chat-template llama3 -c 512", "512"),
    *broken("a template's name misspelt", [OLDER], "--chat-template chat-ml", "chatml"),
    *broken("a file for a template", BOTH, "--chat-template own.jinja", "own.jinja"),
    *broken("a template that needs Jinja", [OLDER], "-c 512", "--jinja", jinja_only),
    *broken("a GPU that is not there", [NEWER], "-dev CUDA1", options="--device L4 --devices 1"),
    *broken(
        "a main GPU past the last",
        BOTH,
        "-ngl 99 -sm none -mg 1",
        "none",
        options="--device L4 --devices 1",
    ),
]

VARIABLES = [
    *broken("a cache type in a variable", BOTH, "", variables={"LLAMA_ARG_CACHE_TYPE_K": "q8"}),
    *broken("a number in a variable", BOTH, "-t 1", variables={"LLAMA_ARG_CTX_SIZE": "auto"}),
    *broken("an empty variable", [NEWER], "-t 1", variables={"LLAMA_ARG_N_PARALLEL": ""}),
    *broken(
        "a variable that needs a flag", [OLDER], "", variables={"LLAMA_ARG_CACHE_TYPE_V": "q8_0"}
    ),
    *broken(
        "a context in a variable",
        BOTH,
        "-ngl 99",
        model=LLAMA_8B,
        options="--device L4",
        variables={"LLAMA_ARG_CTX_SIZE": "131072"},
    ),
]

ONE_L4 = "--device L4 --devices 1"
BUDGET = "--memory-budget 256MiB"
MEMORY = [
    *broken("the cache", BOTH, "-ngl 99 -c 131072", "99", LLAMA_8B, "--device L4"),
    *broken("without --fit", [NEWER], "--fit off", "off", LLAMA_8B, "--device L4"),
    *broken("for four slots", BOTH, "-ngl 99 -c 131072 -np 4", "4", LLAMA_8B, "--device L4"),
    *broken("a close call", [NEWER], "-ngl 99 -c 67000", "99", LLAMA_8B, "--device L4"),
    *broken("the batch", [OLDER], "-ngl 99 -c 32768 -b 8192 -ub 8192", "32768", LLAMA_8B, ONE_L4),
    *broken("scores", [NEWER], "-ngl 99 -c 49152 -fa off", "49152", LLAMA_8B, ONE_L4),
    *broken("the weights", BOTH, "-ngl 99 -c 8192", "99 8192 1,1", LLAMA_70B, "--device H100"),
    *broken("weights on one GPU", BOTH, "-ngl 99 -c 8192", "8192", LLAMA_70B, ONE_L4),
    *broken("weights on two", BOTH, "-ngl 99", "", LLAMA_70B, "--device L4 --devices 2"),
    *broken(
        "an uneven split",
        [NEWER],
        "-ngl 99 -c 8192 -ts 3,1",
        "99 8192",
        LLAMA_70B,
        "--device H100 --devices 2",
    ),
    *broken(
        "experts", BOTH, "-ngl 99 -c 8192", "99 --n-cpu-moe", EXPERTS, "--device T4 --devices 1"
    ),
    *broken("a budget", BOTH, "-c 262144", "", small("llama"), BUDGET),
    *broken("a sliding window", BOTH, "-c 262144 --swa-full", "", small("gemma3"), BUDGET),
    *broken("a hybrid", BOTH, "-c 262144", "", small("jamba"), BUDGET),
    *broken("recurrent state", BOTH, "-np 64", "", small("mamba"), "--memory-budget 32MiB"),
    *broken("past this host", BOTH, "-c 100000000", "", small("llama", 8192)),
    *broken("unmapped weights", BOTH, "--no-mmap -c 512", "512", BEYOND_THIS_HOST, runs_here=False),
]

SEVERAL = [
    *broken(
        "an old line",
        [NEWER],
        "--n_ctx 262144 -fa -ctk q8 --draft-max 8 --log-format json",
        "q8_0",
        small("llama"),
        BUDGET,
        faults=5,
    ),
    *broken(
        "a new line",
        [OLDER],
        "--fit off -fa on -ngl all --ctx-size=131072 --jinja",
        "-fa --jinja",
        LLAMA_8B,
        "--device L4",
        faults=5,
    ),
    *broken(
        "a line for vLLM",
        BOTH,
        "--tensor-parallel-size 2 --max-model-len 32768 --dtype bfloat16 -ngl 99",
        "32768",
        LLAMA_70B,
        "--device H100",
        faults=4,
    ),
]

CASES = FLAGS + VALUES + VARIABLES + MEMORY + SEVERAL
