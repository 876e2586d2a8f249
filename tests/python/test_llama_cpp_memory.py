"""llama.cpp's memory stage: its own --fit and buffers, on a CPU and on described GPUs."""

import mmap
import sys
from random import Random

import pytest
from harness import SOURCE
from llama_cpp_memory import (
    GIB,
    HOST_BYTES,
    MIB,
    assert_agrees,
    fitted_arguments,
    grown,
    llama_3,
    really_taken,
)
from test_gpus import NVML

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS, TOKENS
from oracle.gguf_parts import projector

L4 = "--device L4"


def llama_8b():
    return llama_3(tokens=TOKENS)  # A small vocabulary loads faster.


def llama_70b():
    return llama_3(80, 8192, 28672, TOKENS)


def judged(build, model, line, **variables):
    """The result, and its memory."""
    [result] = build.answer(build.write(model), *line.split(), **variables)["results"]
    return result, result["rehearsal"].get("memory")


def started(build, model, line, **variables):
    result, memory = judged(build, model, line, **variables)
    assert result["verdict"] == "starts", result["diagnosis"]
    return memory


def shortage_of(result):
    assert (result["verdict"], result["diagnosis"]["cause"]) == ("refused", "too_large")
    stages = result["rehearsal"]["stages"]
    # What this host has free is weighed after a whole rehearsal.
    assert stages.pop("serving") in ("skipped", "passed")
    assert stages == dict.fromkeys(stages, "passed") | {"memory": "failed"}
    return result["diagnosis"]["evidence"]["shortage"]


@pytest.mark.parametrize(
    ("family", "line"),
    [("llama", ""), ("qwen3moe", "-c 2048 -np 2 -ctk q8_0"), ("gemma3", ""), ("jamba", "-np 3")],
)
def test_buffers_are_those_of_a_real_start(build, family, line):
    path = MAKERS[family]().write(build.box.root / "m.gguf", Random(1))
    memory = build.check(path, *line.split())["rehearsal"]["memory"]
    assert_agrees(memory, really_taken(build.prefix, path, line.split(), {}))


def test_the_context_is_fitted_to_this_host_as_llama_fit_params_fits_it(newer):
    model = grown("llama", context=HOST_BYTES // (24 * 512) // 256 * 256)
    _, memory = judged(newer, model, "")
    context, _ = fitted_arguments(newer.prefix, newer.write(model), [], {})
    assert 4096 < context < model.keys["llama.context_length"]
    assert memory["context_length"] == pytest.approx(context, rel=0.02)


def test_a_budget_is_the_memory_of_a_host_without_a_gpu(newer):
    memory = started(newer, llama_8b(), "--memory-budget 24102MiB")
    assert memory["context_length"] == 73472  # What llama-fit-params says on such a host.
    assert shortage_of(judged(newer, llama_8b(), "--memory-budget 12GiB")[0]) == "host"


def test_mapped_weights_need_not_fit_this_host_but_allocated_ones_must(build):
    model = grown("llama", hidden=HOST_BYTES // 2**14 // 256 * 256, context=512)
    memory = started(build, model, "")
    assert memory["host_free_bytes"] == memory["kv_bytes"] < HOST_BYTES < memory["weights_bytes"]
    assert shortage_of(judged(build, model, "-- --no-mmap")[0]) == "host"


def test_a_batch_that_the_kernel_would_not_promise_is_refused(build):
    result, memory = judged(build, grown("llama", 2, 2**27, 512), "")
    try:
        mmap.mmap(-1, memory["activation_bytes"], mmap.MAP_PRIVATE).close()
    except OSError:
        assert shortage_of(result) == "host"
    else:
        assert result["verdict"] == "starts"


def test_fit_shortens_the_context_to_leave_its_target_free(newer):
    for arguments, target in (("", GIB), ("-- --fit-target 4096", 4 * GIB)):
        memory = started(newer, llama_8b(), f"{L4} {arguments}")
        assert 4096 < memory["context_length"] < 131072
        assert memory["kv_bytes"] == memory["context_length"] * 128 * 1024
        room = memory["kv_available_bytes"] - memory["kv_bytes"]
        assert room == pytest.approx(target, abs=64 * MIB)
        parts = ("weights_bytes", "activation_bytes", "runtime_bytes", "kv_available_bytes")
        assert sum(map(memory.get, parts)) == memory["usable_bytes"] == memory["device_bytes"]


def test_fit_then_leaves_layers_on_the_cpu(newer):
    memory = started(newer, llama_8b(), "--device cuda:8.9:8GiB")
    assert memory["context_length"] == 4096 and 5 * GIB < memory["weights_bytes"] < 7 * GIB


def test_the_batch_takes_what_a_cuda_gpu_logs(newer):
    """A public log of Llama 3 8B on CUDA has these, for 512 tokens."""
    memory = started(newer, llama_3(), f"{L4} -- -c 512 -np 1 -fa off --fit off")
    assert (memory["kv_bytes"], memory["activation_bytes"]) == (64 * MIB, 258.5 * MIB)


@pytest.mark.parametrize(
    ("line", "figure", "value"),
    [
        ("-- -ngl 10 -c 4096", "weights_bytes", 9 * 416 * MIB),
        ("-- -ngl 99 --no-kv-offload", "kv_bytes", 0),
        ("-- -c 4096 -ot ffn=CPU", "weights_bytes", 32 * 80 * MIB),
        ("-- -c 131072 -ctk q4_0 -ctv q4_0", "kv_bytes", 4.5 * GIB),
        ("-- -c 4096 -ts 1,3", "devices", 2),
        ("-- -c 4096 --device CUDA0,CUDA2", "devices", 2),
        ("-- -c 4096 -sm none -mg 1", "devices", 1),
        ("--devices 4 -- -c 4096", "devices", 4),
        ("--devices 2 -- -c 4096 -sm tensor", "kv_bytes", 256 * MIB),
    ],
)
def test_options_move_memory(newer, line, figure, value):
    assert started(newer, llama_8b(), f"{L4} {line}")[figure] == pytest.approx(value, rel=0.01)


def test_a_model_that_needs_two_gpus_starts_on_two(build):
    launch = "-- -ngl 99 -c 8192"
    assert shortage_of(judged(build, llama_70b(), f"--device H100 {launch}")[0]) == "weights"
    memory = started(build, llama_70b(), f"--device H100 {launch}", LLAMA_ARG_TENSOR_SPLIT="1,1")
    assert memory["weights_bytes"] == pytest.approx(41 * 1632 * MIB, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "shortage"),
    [
        ("--fit off", "cache"),
        ("-ngl 99 -c 32768 -b 4096 -ub 4096 -fa off", "batch"),
        ("-sm tensor -ts 1,1 -c 400000", "cache"),
    ],
)
def test_what_fit_may_not_change_is_refused(newer, arguments, shortage):
    result, memory = judged(newer, llama_8b(), f"{L4} -- {arguments}")
    assert shortage_of(result) == shortage
    assert memory["needed_bytes"] > memory["device_bytes"] + memory["error_bytes"]


def test_the_context_that_a_refusal_advises_starts(build):
    launch = f"{L4} -- -ngl 99 -fa {'on' if build.number > 6191 else ''} -c"
    result, memory = judged(build, llama_8b(), f"{launch} 131072")
    assert shortage_of(result) == "cache"
    assert "failed to allocate CUDA0 buffer" in result["diagnosis"]["evidence"]["message"]
    longest = memory["max_context_length"]
    assert result["diagnosis"]["fix"]["arguments"][-2:] == ["-c", str(longest)]
    assert started(build, llama_8b(), f"{launch} {longest}")["kv_bytes"] > 7 * GIB
    assert judged(build, llama_8b(), f"{launch} {longest + 256}")[0]["verdict"] == "not_judged"


def test_a_launch_near_the_limit_is_too_close_to_call(newer):
    launch = "-- -ngl 99 -c 8192"
    memory = started(newer, llama_8b(), f"{L4} {launch}")
    needed, error = memory["needed_bytes"] // MIB, memory["error_bytes"] // MIB
    totals = (needed + error + 1, needed + error - 1, needed - error + 1, needed - error - 1)
    verdicts = [
        judged(newer, llama_8b(), f"{L4} --memory-budget {total}MiB {launch}")[0]["verdict"]
        for total in totals
    ]
    assert verdicts == ["starts", "not_judged", "not_judged", "refused"]


def test_gpus_that_cannot_work_as_a_pipeline_work_in_turn(newer):
    launch = "--devices 2 -- -ngl 99 -c 131072 -b 4096 -ub 4096"
    roomy = started(newer, llama_8b(), f"--device H100 {launch}")
    tight = started(newer, llama_8b(), f"{L4} {launch}")
    assert tight["needed_bytes"] < tight["device_bytes"] < roomy["needed_bytes"]


def test_drafts_and_projectors_take_their_share(newer):
    launch = f"{L4} -- -c 512"
    alone = started(newer, MAKERS["llama"](), launch)
    draft = newer.write(MAKERS["llama"](), "draft.gguf")
    drafted = started(newer, MAKERS["llama"](), f"{launch} -md {draft}")
    for figure in ("weights_bytes", "kv_bytes"):
        assert drafted[figure] == 2 * alone[figure]
    seeing = started(
        newer, MAKERS["llama"](), f"{launch} --mmproj {newer.write(projector(), 'p.gguf')}"
    )
    size = sum(tensor.size() for tensor in projector().tensors)
    assert seeing["weights_bytes"] - alone["weights_bytes"] == pytest.approx(size, rel=0.02)
    assert seeing["activation_bytes"] > alone["activation_bytes"]


def test_a_gpu_that_is_not_there_is_refused(newer):
    result, _ = judged(newer, MAKERS["llama"](), f"{L4} --devices 1 -- --device CUDA1")
    assert (result["verdict"], result["diagnosis"]["cause"]) == ("refused", "invalid_argument")


def test_an_unknown_backend_interface_leaves_memory_unjudged(newer):
    hook = """
        #include <dlfcn.h>
        int* ggml_backend_cpu_reg(void) {
          void* cpu = dlopen("libggml-cpu.so.0", RTLD_LAZY | RTLD_NOLOAD);
          int* api_version = ((int* (*)(void))dlsym(cpu, "ggml_backend_cpu_reg"))();
          *api_version = 99;
          return api_version;
        }"""
    preload = newer.box.library("librenumber.so", hook)
    result, _ = judged(newer, MAKERS["llama"](), L4, LD_PRELOAD=preload)
    assert result["verdict"] == "not_judged"
    assert "version of ggml's backends" in result["rehearsal"]["reasons"]["memory"]


def test_a_cuda_build_is_told_of_this_hosts_gpus_and_never_opens_them(newer):
    box = newer.box
    trap = "__attribute__((constructor)) static void open_gpu(void) { __builtin_trap(); }"
    host = {
        "GGML_BACKEND_PATH": box.library("libggml-cuda.so", trap),
        "LD_LIBRARY_PATH": box.library("driver/libnvidia-ml.so.1", NVML).parent,
    }
    launch = "-- -ngl 99 -c 131072"
    memory = started(newer, llama_8b(), launch, CUDA_VISIBLE_DEVICES="1", **host)
    assert (memory["device_bytes"], memory["devices"]) == (80 * GIB, 1)
    result, _ = judged(newer, llama_8b(), launch, CUDA_VISIBLE_DEVICES="GPU-aa1", **host)
    assert shortage_of(result) == "cache" and "Tesla T4" in result["diagnosis"]["summary"]
    result, _ = judged(newer, llama_8b(), launch, **host)
    assert "differ in size" in result["rehearsal"]["reasons"]["memory"]
    assert "devices" not in started(newer, llama_8b(), "-- -c 512", CUDA_VISIBLE_DEVICES="", **host)
