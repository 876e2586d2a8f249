"""Holds llama.cpp's memory figures against real starts and llama-fit-params. `-s` prints them.

The GPUs are Mesa's software ones, under llama.cpp's own Vulkan backend. Each has 2 GiB. They
leave Mamba's scan and any tensor over 128 MiB to the CPU, so the cases have neither.
"""

import pytest
from llama_cpp_builds import Build
from llama_cpp_memory import (
    ERROR,
    GIB,
    HOST_BYTES,
    MIB,
    RUNTIME,
    assert_agrees,
    fitted_arguments,
    grown,
    really_taken,
    software_gpus,
    unfitted_context,
)

FAMILIES = ("llama", "qwen3moe", "gemma3", "mamba", "jamba")


def memory_of(build, path, options, arguments):
    [result] = build.answer(path, *options, "--", *arguments)["results"]
    return result["rehearsal"]["memory"]


def like_software_gpus(count):
    return ["--device", f"cuda:8.0:{(2 * GIB + RUNTIME) // MIB}MiB", "--devices", str(count)]


@pytest.mark.parametrize("number", [6191, 9222])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("line", ["-c 8192", "-c 4096 -np 4 -ub 128 -ctk q8_0 --no-mmap"])
def test_a_start_on_the_cpu(box, number, family, line):
    build, arguments = Build(box, number), line.split()
    path = build.write(grown(family, layers=12, hidden=2048))
    real = really_taken(build.prefix, path, arguments, {})
    assert_agrees(memory_of(build, path, [], arguments), real)


@pytest.mark.parametrize("family", ["llama", "qwen3moe", "gemma3", "jamba"])
@pytest.mark.parametrize("line", ["-np 1", "-np 1 -ctk q8_0 -ctv q8_0 --fit-target 4096"])
def test_a_fit_to_this_host(box, family, line):
    build, arguments = Build(box, 9222), line.split()
    path = build.write(grown(family, context=HOST_BYTES // 2048 // 256 * 256))
    context, _ = fitted_arguments(build.prefix, path, arguments, {})
    assert_agrees(memory_of(build, path, [], arguments), {"context_length": context})


@pytest.mark.parametrize(
    ("family", "hidden", "count", "line"),
    [
        *((family, 2048, 1, "-c 8192") for family in ("llama", "qwen3moe", "gemma3", "lfm2")),
        ("llama", 8192, 1, "-np 1 -ub 128"),  # The context is cut.
        ("llama", 8192, 1, "-np 1 -ub 128 -ctk q8_0 -ctv q8_0 --fit-target 1400"),
        ("llama", 32768, 1, "-np 1"),  # So are the layers.
        ("qwen3moe", 8192, 1, "-np 1"),  # Experts stay on the CPU.
        ("llama", 8192, 1, "-c 8192 -ngl 10"),
        ("llama", 8192, 1, "-c 8192 --no-kv-offload"),
        ("llama", 8192, 1, "-c 8192 -fa off -np 2 -ub 256"),
        ("qwen3moe", 2048, 1, "-c 8192 --cpu-moe"),
        ("llama", 8192, 2, "-c 8192 -ngl 20 -ts 1,3"),
        ("llama", 8192, 2, "-c 8192"),  # They work as a pipeline.
        ("llama", 65536, 2, "-c 8192"),
    ],
)
def test_a_start_on_gpus(box, family, hidden, count, line):
    build, arguments = Build(box, 9222), [*line.split(), "--no-warmup"]
    path = build.write(grown(family, hidden=hidden, context=131072))
    real = really_taken(build.prefix, path, arguments, software_gpus(box, count))
    assert_agrees(memory_of(build, path, like_software_gpus(count), arguments), real)


@pytest.mark.parametrize(("hidden", "line"), [(8192, ""), (32768, ""), (32768, "-c 32768")])
def test_a_fit_to_a_gpu(box, hidden, line):
    """The launch that llama-fit-params prints has the figures of the fitted one."""
    build, arguments = Build(box, 9222), ["-np", "1", "-ub", "128", *line.split()]
    path = build.write(grown("llama", hidden=hidden, context=131072))
    context, layers = fitted_arguments(build.prefix, path, arguments, software_gpus(box, 1))
    chosen = [*arguments, "--fit", "off", "-c", str(context), "-ngl", str(layers)]
    theirs, ours = (
        memory_of(build, path, like_software_gpus(1), each) for each in (chosen, arguments)
    )
    assert_agrees(ours, {name: theirs[name] for name in ("context_length", "weights_bytes")})


@pytest.mark.parametrize("family", ["llama", "qwen3moe", "gemma3", "jamba"])
@pytest.mark.parametrize("line", ["-np 1", "-np 4 -ctk q8_0 -ctv q8_0", "-np 1 -fa off"])
@pytest.mark.parametrize("room", [1024, 3000])
def test_a_fix_for_a_budget_keeps_the_context_of_llama_fit_params(box, family, line, room):
    build, arguments = Build(box, 9222), line.split()
    path = build.write(grown(family, hidden=2048, context=2**21))
    margin = ["--fit-target", str(HOST_BYTES // MIB - room)]
    theirs, _ = fitted_arguments(build.prefix, path, [*arguments, *margin], {})
    budget = ["--memory-budget", f"{room * MIB + HOST_BYTES % MIB}B"]
    ours = unfitted_context(build, path, budget, arguments)
    print(ours, theirs)
    assert ours >= theirs > 4096


STEPS_INSIDE_MARGIN = {("llama", 43008, 1): 1, ("llama", 8192, 2): 2}


@pytest.mark.parametrize(
    ("family", "hidden", "count"),
    [
        *((family, 2048, 1) for family in ("llama", "qwen3moe", "gemma3", "lfm2")),
        ("llama", 32768, 1),
        ("llama", 43008, 1),  # Less than 4,096 tokens fit beside all layers.
        ("llama", 49152, 1),  # The weights do not fit.
        ("llama", 8192, 2),
        ("llama", 65536, 2),
        ("gemma3", 8192, 2),
    ],
)
def test_a_fix_and_a_plan_for_gpus_keep_the_context_of_llama_fit_params(box, family, hidden, count):
    build, arguments = Build(box, 9222), ["-np", "1", "-ub", "128"]
    path = build.write(grown(family, hidden=hidden, context=262144))
    margin = ["--fit-target", str(ERROR // MIB)]
    theirs, layers = fitted_arguments(
        build.prefix, path, [*arguments, *margin], software_gpus(box, count)
    )
    ours = unfitted_context(build, path, like_software_gpus(count), arguments)
    print(ours, theirs, layers)
    # The peer interpolates, and may end inside its own margin.
    assert ours >= theirs - STEPS_INSIDE_MARGIN.get((family, hidden, count), 0) * 256
    if layers == -1:
        device = like_software_gpus(count)[:2]
        context = str(min(ours, theirs or ours))  # The peer's 0 is the model's own.
        [plan] = build.fit(path, *device, "--context", context, "--", *arguments)
        assert plan["devices"] <= count
