import json

import pytest
from harness import ARCHREG, EXAMPLE, installed_engine, on_load, program
from model_files import gguf, llama, weights

LLAMA = "LlamaForCausalLM"
REMOTE = {"auto_map": {"AutoModel": "code.Model"}}


def check(box, *architectures, options=(), **more):
    config = json.dumps({"architectures": architectures} | more)
    return box.json("check", "-", *options, stdin=config)


def by_plugin(answer):
    return {
        result["plugin"]: (result["status"], (result["diagnosis"] or {}).get("cause"))
        for result in answer["results"]
    }


def test_the_first_supported_architecture_wins(example):
    example.plugin("libbroken", "Broken", on_load("abort();"))
    example.plugin("libsecond", "Second")
    by_name = ["--depth", "architecture"]
    answer = check(example, "Unknown", "Broken", "Second", EXAMPLE, options=by_name)
    assert (answer["status"], answer["architecture"], answer["suggestions"]) == (
        "supported",
        "Second",
        [],
    )
    assert [result["architecture"] for result in answer["results"]] == ["Second", EXAMPLE, "Broken"]
    answer = check(example, "Unknown", "Broken", **REMOTE)
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("failed", "crash")


def test_requirements_and_near_names(example):
    assert check(example, EXAMPLE, options=["--require", "supports_lora"])["status"] == "supported"
    answer = check(example, EXAMPLE, options=["--require", "supports_multimodal"], **REMOTE)
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("unsupported", "missing_capability")
    answer = check(example, "ExampelForCausalLM")
    assert (answer["status"], answer["suggestions"]) == ("unsupported", [EXAMPLE])


def test_remote_code_is_named_and_never_run(mini):
    mini.write("model/config.json", json.dumps({"architectures": ["Own"]} | REMOTE))
    mini.write("model/code.py", f"open('{mini.root}/ran', 'w')")
    finished = mini.text("check", "model")
    assert finished.returncode == 3 and "trust_remote_code" in finished.stdout.splitlines()[-1]
    assert by_plugin(mini.json("check", "model")) == {"vllm": ("undetermined", "remote_code")}
    assert not (mini.root / "ran").exists()
    assert check(mini, LLAMA, **REMOTE)["status"] == "supported"
    assert check(mini, "OldForCausalLM", **REMOTE)["diagnosis"]["cause"] == "removed"


def test_what_cannot_be_asked_is_undetermined(box):
    assert check(box, EXAMPLE)["diagnosis"]["cause"] == "no_plugins"
    box.use_example()
    assert check(box, "Own", **REMOTE)["diagnosis"]["cause"] == "remote_code"
    answer = check(box, model_type="example")
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("undetermined", "invalid_model")
    box.write("plugins/libjunk.so", "junk")
    box.write("m.gguf", llama())
    assert box.json("check", "m.gguf")["status"] == "undetermined"


def test_each_engine_is_asked_only_about_its_formats(mini):
    mini.options += ["--engine", f"llama.cpp={installed_engine('llama.cpp-9222')}"]
    assert by_plugin(check(mini, LLAMA)) == {
        "vllm": ("supported", None),
        "llama.cpp": ("unsupported", "other_format"),
    }
    assert check(mini, "llama")["status"] == "unsupported"
    mini.write("m.gguf", llama())
    assert by_plugin(mini.json("check", "m.gguf", "--depth", "architecture")) == {
        "llama.cpp": ("supported", None),
        "vllm": ("unsupported", "other_format"),
    }
    assert (
        "reads GGUF"
        in check(mini, LLAMA, options=["--plugin", "llama.cpp"])["diagnosis"]["summary"]
    )
    mini.write("m.gguf", gguf({"general.architecture": "gptoss"}))
    assert mini.json("check", "m.gguf")["suggestions"][0] == "gpt-oss"


def test_an_engine_that_does_not_read_the_format_is_not_started(mini):
    mini.write("m.gguf", llama())
    assert by_plugin(mini.json("check", "m.gguf")) == {"vllm": ("unsupported", "other_format")}
    assert not (mini.root / "imports").exists()
    mini.use_python("/bin/false")
    assert by_plugin(mini.json("check", "m.gguf")) == {"vllm": ("unsupported", "other_format")}


def test_a_body_that_is_no_config_is_a_verdict(example):
    with example.daemon() as daemon:
        assert (
            daemon.settled("/v1/check", "POST", b"\xff{")["diagnosis"]["cause"] == "invalid_model"
        )
        assert daemon.request("/v1/check?format=pickle", "POST", "{}").status == 400


def test_a_shells_process_substitution_is_read(example):
    example.write("config.json", json.dumps({"architectures": [EXAMPLE]}))
    script = '"$0" check <(sleep 0.1; cat config.json) "$@"'
    assert example.run("bash", "-c", script, ARCHREG, *example.options).returncode == 0


def test_a_header_of_many_tensors_is_read(example):
    example.write("model/config.json", json.dumps({"architectures": [EXAMPLE]}))
    example.write("model/m.safetensors", weights({f"t{n}": [1, 1, 1] for n in range(260_000)}))
    assert example.json("check", "model", "--depth", "architecture")["status"] == "supported"


def test_limits_of_a_parent_cgroup_count(box):
    box.write("cgroup", "0::/outer/pod.slice:cri-containerd:1\n")
    box.write("groups/outer/memory.max", f"{1 << 30}\n")
    box.write("groups/outer/pod.slice:cri-containerd:1/memory.max", "max\n")
    mock = 'mount --bind groups /sys/fs/cgroup && mount --bind cgroup /proc/$$/cgroup && exec "$@"'
    namespace = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mock, "sh"]
    if box.run(*namespace, "true").returncode != 0:
        pytest.skip("needs namespaces")
    report = box.run(*namespace, ARCHREG, "doctor", "--json").stdout
    assert '"cgroup_memory_limit_mib":1024' in report
