"""`check` on real builds of llama.cpp. A real llama-server says what is right."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest
from harness import ARCHREG, SOURCE, shared_cases

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_cases import really_starts
from oracle.gguf_families import MAKERS, WIDTH
from oracle.gguf_files import F16, Q4_0, Q4_K, Q8_1, Tensor, Typed
from oracle.gguf_parts import lora_for, projector

STAGES = ("config", "tokenizer", "build", "weights", "memory", "serving")
MIB = 2**20


def llama():
    return MAKERS["llama"]()


def test_a_build_is_known_by_its_number(build):
    assert build.check(build.write(llama()))["version"] == f"b{build.number}"


@pytest.mark.parametrize(
    ("name", "stated", "version"),
    [
        ("0.5.0", "0.5.0", "0.5.0"),
        ("0.5.0", "0.5.0-dev", "0.5.0-dev"),
        ("0.0.9999", "0.1.0-dev", "b9999"),
    ],
)
def test_a_newer_build_states_its_release(newer, name, stated, version):
    code = f'const char* llama_version(void) {{ return "{stated}"; }}'
    folder = newer.prefix / "lib"
    rest = ["-Wl,--no-as-needed", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lllama"]
    library = newer.box.library(f"libllama.so.{name}", code, *rest)
    [result] = newer.box.json("query", "llama", "--engine", f"llama.cpp={library}")["results"]
    assert result["version"] == version


def assert_passes(result):
    assert result["status"] == "supported", result["diagnosis"]
    assert result["rehearsal"]["stages"] == dict.fromkeys(STAGES, "passed")


def assert_refused(result, cause, *mentions):
    assert result["status"] == ("unsupported" if cause == "unsupported_feature" else "failed")
    assert result["diagnosis"]["cause"] == cause
    for mention in mentions:
        assert mention in json.dumps(result["diagnosis"])


def test_the_reported_breakages_get_their_verdicts(build):
    for case in shared_cases().llama_cpp_cases(build.box.root):
        result = build.check(case.path)
        if case.cause:
            assert_refused(result, case.cause, case.culprit)
        else:
            assert_passes(result)


def test_a_mismatch_names_the_tensor_and_both_shapes(build):
    model = llama()
    model.tensor("blk.1.ffn_up.weight").shape = (WIDTH, 96)
    result = build.check(build.write(model))
    assert_refused(result, "weights_mismatch", "blk.1.ffn_up.weight", "[256, 96]", "[256, 512]")
    assert result["rehearsal"]["stages"]["weights"] == "failed"
    model = llama()
    model.tensors.append(Tensor("v_head.weight", (WIDTH,)))
    assert build.check(build.write(model))["diagnosis"]["culprit"] == "v_head.weight"


def change_tensor(name, **fields):
    return lambda model: vars(model.tensor(name)).update(fields)


def add_tensor(*fields):
    return lambda model: model.tensors.append(Tensor(*fields))


def set_key(name, value):
    return lambda model: model.keys.update({name: value})


MALFORMED = {
    "big-endian": (lambda model: vars(model).update(byte_order=">"), "unsupported_feature"),
    "key twice": (lambda model: model.repeated_keys.append("general.name"), "invalid_model"),
    "tensor twice": (add_tensor("output_norm.weight", (WIDTH,)), "invalid_model"),
    "5 dimensions": (
        change_tensor("output_norm.weight", shape=(WIDTH, 1, 1, 1, 1)),
        "invalid_model",
    ),
    "long name": (add_tensor("x" * 64, (WIDTH,)), "invalid_model"),
    "nested array": (set_key("x", [[1]]), "invalid_model"),
    "gap": (change_tensor("output_norm.weight", gap=32), "invalid_model"),
    "wide alignment": (set_key("general.alignment", Typed(10, "Q", 32)), "invalid_model"),
    "text alignment": (set_key("general.alignment", "32"), "invalid_model"),
    "retired type": (change_tensor("output.weight", kind=31), "unsupported_feature"),
    "later type": (change_tensor("output.weight", kind=42), "unsupported_feature"),
    "part of a block": (add_tensor("x", (128, 64), Q4_K), "invalid_model"),
    "RoPE kind": (set_key("llama.rope.scaling.type", "orchid"), "unsupported_feature"),
    "norm in F16": (change_tensor("blk.1.attn_norm.weight", kind=F16), "unsupported_feature"),
}


@pytest.mark.parametrize("flaw", MALFORMED)
def test_contents_that_the_server_refuses_are_refused(build, flaw):
    change, cause = MALFORMED[flaw]
    change(model := llama())
    path = build.write(model)
    assert not really_starts(build.prefix, path, [])
    assert_refused(build.check(path), cause)


@pytest.mark.parametrize("kind", [40, 41])
def test_a_tensor_type_is_judged_by_the_build(build, kind):
    model = llama()
    model.tensors[-1].kind = kind
    result = build.check(build.write(model))
    if build.number == 6191:
        assert_refused(result, "unsupported_feature", str(kind))
    else:
        assert_passes(result)


@pytest.mark.parametrize("kind", [Q8_1, 42])
def test_a_cut_last_tensor_is_incomplete(build, kind):
    model = llama()
    model.tensors[-1].kind = kind
    path = build.write(model)
    os.truncate(path, path.stat().st_size - model.tensors[-1].size() + 32)
    assert_refused(build.check(path), "incomplete_model")


def test_gptj_is_named_by_both_builds_and_loaded_by_neither(build):
    assert build.box.json("query", "gptj", "--engine", build.engine)["status"] == "unsupported"
    model = llama()
    model.keys = {key.replace("llama.", "gptj."): value for key, value in model.keys.items()}
    model.keys["general.architecture"] = "gptj"
    path = build.write(model)
    assert not really_starts(build.prefix, path, [])
    assert build.check(path)["status"] == "unsupported"


def test_every_part_of_a_split_model_is_judged(build):
    model = MAKERS["llama-split"]()
    assert_passes(build.check(build.write(model)))
    model.tensors[5].shape = (WIDTH, 32)
    first = build.write(model)
    assert_refused(build.check(first), "weights_mismatch", model.tensors[5].name)
    first.with_name("m-00003-of-00003.gguf").unlink()
    assert_refused(build.check(first), "incomplete_model", "m-00003-of-00003.gguf")


def test_a_vocabulary_alone_lacks_its_weights(build):
    model = llama()
    model.tensors = []
    result = build.check(build.write(model))
    assert_refused(result, "missing_file", "no tensors")
    assert [result["rehearsal"]["stages"][name] for name in STAGES] == ["passed"] * 2 + [
        "skipped"
    ] * 4


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        ("--ctx-length 64", ["--ctx-length"]),
        ("-c 64 --cache-type-k q9", ["--cache-type-k q9"]),
        ("-t 1 --parallel 999", ["--parallel"]),
        ("-t 1 --override-kv llama.block_count=int:1", ["--override-kv"]),
        ("--lora absent.gguf", ["absent.gguf"]),
    ],
)
def test_the_servers_own_code_refuses_arguments(build, line, mentions):
    path = build.write(llama())
    assert not really_starts(build.prefix, path, line.split())
    assert_refused(build.check(path, *line.split()), "invalid_argument", *mentions)


def test_arguments_take_effect_in_a_pasted_launch(build):
    model = llama()
    del model.keys[key := "llama.attention.layer_norm_rms_epsilon"]
    path = build.write(model)
    launch = ["--", build.prefix / "bin/llama-server", "-c", "1024", "-m", path]
    assert_refused(build.answer(*launch), "invalid_config", key)
    [result] = build.answer(*launch, "--override-kv", f"{key}=float:1e-5")["results"]
    assert_passes(result)
    assert result["rehearsal"]["memory"]["context_length"] == 1024


def test_the_servers_variables_count_as_arguments(newer):
    path = newer.write(llama())
    for variables, length in (({}, 512), ({"LLAMA_ARG_CTX_SIZE": 256}, 256), ({}, 512)):
        assert newer.check(path, **variables)["rehearsal"]["memory"]["context_length"] == length


def test_adapters_drafts_and_projectors_are_judged(build):
    model, broken = llama(), llama()
    broken.tensor("blk.0.attn_q.weight").shape = (2 * WIDTH, WIDTH)
    path = build.write(model)
    loras = [lora_for(each, each.tensor("blk.0.attn_q.weight")) for each in (model, broken)]
    for option, kind, sound, unfit in (
        ("--lora", "adapter", *loras),
        ("--model-draft", "draft model", model, broken),
        ("--mmproj", "projector", projector(), projector(text_width=2 * WIDTH)),
    ):
        assert_passes(build.check(path, option, build.write(sound, "sound.gguf")))
        result = build.check(path, option, build.write(unfit, "unfit.gguf"))
        assert_refused(result, "weights_mismatch", f"{kind} unfit.gguf")


def test_an_option_that_needs_a_device_leaves_the_rest_judged(newer):
    model = llama()
    result = newer.check(newer.write(model), "--device", "Vulkan0", "-c", "256")
    assert (result["verdict"], result["diagnosis"]["cause"]) == ("not_judged", "no_device")
    assert result["rehearsal"]["stages"]["build"] == "not_judged"
    assert result["rehearsal"]["memory"]["context_length"] == 256
    model.tensors.pop()
    assert_refused(newer.check(newer.write(model), "--device", "Vulkan0"), "weights_mismatch")


def test_the_server_neither_listens_nor_downloads_nor_writes(build):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        path, log = build.write(llama()), build.box.write("server.log", "kept")
        assert_passes(build.check(path, "--port", port, "--log-file", log))
        assert log.read_text() == "kept"
        result = build.check(path, "--mmproj-url", f"http://127.0.0.1:{port}/p.gguf")
        assert set(result["rehearsal"]["stages"].values()) == {"not_judged"}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("ending", ["SIGKILL", "SIGTERM"])
def test_a_server_that_is_stopped_from_outside_is_not_judged_or_cached(newer, ending):
    stop = newer.box.write("stop")
    hook = f"""
        #include <dlfcn.h>
        #include <signal.h>
        int ggml_graph_n_nodes(void* graph) {{
          if (access("{stop}", F_OK) == 0) raise({ending});
          void* ggml = dlopen("libggml-base.so.0", RTLD_LAZY | RTLD_NOLOAD);
          return ((int (*)(void*))dlsym(ggml, "ggml_graph_n_nodes"))(graph);
        }}"""
    preload = newer.box.library("libstop.so", hook, "-include", "unistd.h")
    path = newer.write(llama())
    result = newer.check(path, "-c", "256", LD_PRELOAD=preload)
    assert result["verdict"] == "not_judged" and "outside" in result["diagnosis"]["summary"]
    stop.unlink()
    assert_passes(newer.check(path, "-c", "256", LD_PRELOAD=preload))


def test_a_library_without_its_server_judges_all_but_the_arguments(alone):
    path = alone.write(MAKERS["qwen3"]())
    result = alone.check(path)
    assert (result["verdict"], result["rehearsal"]["stages"]["serving"]) == ("starts", "skipped")
    stages = alone.check(path, "--anything")["rehearsal"]["stages"]
    assert (stages["config"], stages["weights"]) == ("not_judged", "passed")
    assert stages["memory"] == "not_judged"
    [result] = alone.answer(path, "--device", "L4")["results"]
    assert result["verdict"] == "starts"
    assert result["rehearsal"]["memory"]["devices"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "--memory-budget 2048GiB",
        "--memory-budget 2048GiB -- --no-mmap -c 65536",
        "--device cuda:9.0:2048GiB -- --no-mmap -c 65536 -ngl 99",
    ],
)
def test_weights_and_cache_take_no_memory(build, line):
    model = llama()
    model.keys["llama.feed_forward_length"] = hidden = 2**27
    for tensor in model.tensors:
        if re.search("ffn_(up|gate|down)", tensor.name):
            tensor.shape = tuple(size if size == WIDTH else hidden for size in tensor.shape)
            tensor.kind = Q4_0
    command = [ARCHREG, "check", "--json", "--engine", build.engine, build.write(model)]
    command += line.split()
    with subprocess.Popen(command, env=build.box.environment, stdout=subprocess.PIPE) as process:
        [result] = json.load(process.stdout)["results"]
        usage = os.wait4(process.pid, 0)[2]
    assert_passes(result)
    assert result["rehearsal"]["memory"]["weights_bytes"] > 100 * 2**30
    assert usage.ru_maxrss * 1024 < 1024 * MIB
