"""Models of real sizes for llama.cpp, and the figures that its own programs give for them."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from harness import SOURCE

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_cases import start_server
from oracle.gguf_families import HIDDEN, KV, MAKERS, TOKENS, WIDTH
from oracle.gguf_files import BF16, F16

MIB, GIB = 2**20, 2**30
RUNTIME = 448 * MIB  # What the adapter takes a GPU to hold beside ggml's buffers.
ERROR = 384 * MIB  # A fix leaves so much of a GPU free.
HOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def grown(family, layers=24, hidden=8192, context=65536):
    """A tiny model with its layers repeated and widened."""
    model = MAKERS[family]()
    period = model.keys[model.key("block_count")]
    repeats = layers // period
    sizes = {"block_count": repeats * period, "context_length": context}
    for name in ("feed_forward_length", "expert_feed_forward_length"):
        if model.key(name) in model.keys:
            sizes[name] = hidden
    model.keys |= {model.key(name): value for name, value in sizes.items()}
    if isinstance(model.keys[heads := model.key("attention.head_count_kv")], list):
        model.keys[heads] *= repeats
    tensors = [each for each in model.tensors if not each.name.startswith("blk.")]
    for repeat in range(repeats):
        for each in model.tensors:
            if not (found := re.fullmatch(r"blk\.(\d+)\.(.*)", each.name)):
                continue
            shape = each.shape
            if found[2].startswith("ffn_"):
                shape = tuple(hidden if size == HIDDEN else size for size in shape)
            name = f"blk.{repeat * period + int(found[1])}.{found[2]}"
            tensors.append(replace(each, name=name, shape=shape))
    return replace(model, tensors=tensors)


def llama_3(layers=32, width=4096, hidden=14336, tokens=128256):
    """Llama 3.1 8B in BF16, unless told otherwise."""
    model = grown("llama", layers, hidden, 131072)
    sizes = {WIDTH: width, KV: 1024, TOKENS: tokens}
    for each in model.tensors:
        each.shape = tuple(sizes.get(size, size) for size in each.shape)
        each.kind = BF16 if each.kind == F16 else each.kind
    model.keys |= {
        "llama.embedding_length": width,
        "llama.attention.head_count": width // 128,
        "llama.attention.head_count_kv": 8,
    }
    model.keys["tokenizer.ggml.tokens"] += [f"t{number}" for number in range(TOKENS, tokens)]
    del model.keys["tokenizer.ggml.scores"]
    model.keys["tokenizer.ggml.token_type"] += [1] * (tokens - TOKENS)
    return model


def software_gpus(box, count):
    """Variables that give llama.cpp's Vulkan backend GPUs of Mesa's, which run on the CPU."""
    drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    if not drivers:
        pytest.skip("Mesa's lavapipe is not installed (Debian's mesa-vulkan-drivers)")
    no_blas = box.library("libnoblas.so", "void* ggml_backend_blas_reg(void) { return 0; }")
    return {
        "VK_ICD_FILENAMES": str(drivers[0]),
        "MESA_SHADER_CACHE_DIR": str(box.root.parent / "shaders"),
        "GGML_VK_VISIBLE_DEVICES": ",".join("0" * count),
        # A build for CUDA has no BLAS to take the host's layers, and does not reorder its graphs.
        "LD_PRELOAD": str(no_blas),
        "GGML_VK_DISABLE_GRAPH_OPTIMIZE": "1",
    }


def output_of(prefix, program, arguments, variables):
    command = [prefix / "bin" / program, *arguments]
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=120, check=True
    ).stdout


def fitted_arguments(prefix, path, arguments, variables):
    """The context, and the layers on the GPUs, that llama-fit-params chooses."""
    printed = output_of(prefix, "llama-fit-params", ["-m", path, *arguments], variables)
    return tuple(map(int, re.match(r"-c (\d+) -ngl (-?\d+)", printed).groups()))


def unfitted_context(build, path, options, arguments):
    """The context that the fix keeps, for a launch that asks for the model's own."""
    answer = build.answer(path, *options, "--", *arguments, "--fit", "off")
    if fault := answer["diagnosis"]:
        answer = build.answer(path, *options, "--", *fault["fix"]["arguments"])
    [result] = answer["results"]
    assert result["verdict"] == "starts"
    return result["rehearsal"]["memory"]["context_length"]


def really_taken(prefix, path, arguments, variables):
    """What a real llama-server logs for its fullest GPU, or else for the host."""
    words = ["--model", str(path), *map(str, arguments), "-lv", "4"]
    has_started, log = start_server(prefix, words, variables, whole_log=True)
    assert has_started, log[-2000:]
    log = log.rpartition("fitting params to free memory took")[2]  # Its trials come before.
    figures = {"model": "weights_bytes", "KV": "kv_bytes", "RS": "kv_bytes"}
    places = {}
    for name, kind, size in re.findall(r"(\w+) +(\w+) buffer size = +([\d.]+) MiB", log):
        place = places.setdefault(name if re.fullmatch(r"Vulkan\d+", name) else "", {})
        figure = figures.get(kind, "activation_bytes")
        place[figure] = place.get(figure, 0) + float(size) * MIB
    gpus = [place for name, place in places.items() if name]
    fullest = max(gpus, key=lambda place: sum(place.values())) if gpus else places[""]
    return fullest | {"context_length": int(re.search(r"n_ctx += (\d+)", log)[1])}


def assert_agrees(memory, real):
    """Within 2%, or within what the log's two decimals of a MiB can tell."""
    for figure, value in real.items():
        print(f"{figure} {memory[figure]} {value:.0f} {memory[figure] / value - 1:+.2%}", end="; ")
    for figure, value in real.items():
        rounding = 0 if figure == "context_length" else 0.01 * MIB
        assert memory[figure] == pytest.approx(value, rel=0.02, abs=rounding), figure
