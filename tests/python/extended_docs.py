"""Every command in the manual, run by a shell on real engines and small models."""

import contextlib
import re
import shutil
import subprocess
import sys

import pytest
from doc_pages import PAGES, assert_shown, blocks
from harness import (
    ARCHREG,
    BUILD,
    SOURCE,
    Sandbox,
    eventually,
    installed_engine,
    shared_cases,
    shared_models,
)
from real_shapes import llama_8b
from vllm_folders import lora

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS
from oracle.gguf_parts import lora_for
from test_stores import pull

# These change the host, or are the test suites themselves. The packages have tests of their own.
NOT_RUN = re.compile(r"sudo|pip install|archreg engines|hf download|tools/|pytest")
ENGINE_OF_PAGE = {"plugins/sglang/README.md": "sglang"}
REAL_CONFIGS = ("gpt-oss-20b", "deepseek-r1")


def commands_of(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [line for line in lines if not NOT_RUN.match(line)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Holds all the files that the manual's commands name."""
    box, cases = Sandbox(tmp_path_factory.mktemp("docs")), shared_cases()
    size = cases.SMALL | {"width": 256, "heads": 4, "kv_heads": 4}
    for name in ("model", "my-model", "tiny-model", "Qwen3-0.6B", "a", "b"):
        cases.hub(box.root / name, {"max_position_embeddings": 32768}, size=size)
    for name in REAL_CONFIGS:
        shutil.copytree(shared_models() / name, box.root / name)
    shutil.copy(box.root / "model/config.json", box.root)
    lora(box.root / "adapter", width=256)
    cases.hub(box.root / "my-finetune", tensors={"lm_head.weight": None})
    llama_8b(box.root / "llama-8b")
    gguf = MAKERS["llama"]()
    for name in ("m.gguf", "model.gguf"):
        content = gguf.write(box.root / name).read_bytes()
    lora_for(gguf, next(each for each in gguf.tensors if "attn_q" in each.name)).write(
        box.root / "tuned.gguf"
    )
    split = installed_engine("llama.cpp-9222") / "bin/llama-gguf-split"
    box.run(split, "--split-max-tensors", str(len(gguf.tensors) // 3 + 1), "m.gguf", "model")
    pull(box, ".ollama/models", "registry.ollama.ai/library/qwen3/0.6b", content)
    box.write("models.txt", "./a\n./b\n")
    box.write("my.c", blocks("docs/plugins.md", "c")[0])
    box.plugin("libprovider").rename(box.root / "libprovider.so")
    (box.root / "plugins/include").symlink_to(SOURCE / "plugins/include")
    (box.root / "examples").symlink_to(SOURCE / "examples")
    box.write("bin/kubectl", f"#!/bin/sh\ncat {SOURCE}/examples/failed-start.log").chmod(0o755)
    (box.root / "bin/llama-server").symlink_to(split.with_name("llama-server"))
    box.environment |= {"ARCHREG_TIMEOUT": "600", "XDG_RUNTIME_DIR": str(box.root)}
    box.environment |= {"CUDA_VISIBLE_DEVICES": "", "VLLM_HOST_IP": "127.0.0.1"}
    box.environment["VLLM_CPU_KVCACHE_SPACE"] = "1"
    return box


def enter(scene, hub, engine):
    """Gives a function that moves a text's paths into the scene."""
    for name in (
        "Qwen/Qwen3-32B",
        "Qwen/Qwen3-0.6B",
        "distilbert/distilgpt2",
        "google/flan-t5-small",
        "org/c",
    ):
        hub.add(name, scene.root / "model")
    venv = installed_engine(engine)
    path = f"{ARCHREG.parent}:{scene.root}/bin:{venv}/bin:/usr/bin:/bin"
    scene.environment |= {"PATH": path, "HF_ENDPOINT": hub.url}
    return lambda text: re.sub("/run/archreg|/tmp", str(scene.root), text).replace(
        "/opt/venv", str(venv)
    )


@pytest.mark.parametrize("page", filter(commands_of, PAGES))
def test_a_pages_commands_run(scene, hub, page):
    moved = enter(scene, hub, ENGINE_OF_PAGE.get(page, "vllm-newest"))
    with contextlib.ExitStack() as daemons:
        for line in map(moved, commands_of(page)):
            if line.startswith("archreg serve"):
                daemons.close()
                options = {"cwd": scene.root, "env": scene.environment}
                daemon = daemons.enter_context(
                    subprocess.Popen(f"exec {line}", shell=True, **options)
                )
                daemons.callback(daemon.terminate)
                eventually(lambda: scene.run("archreg", "health").returncode == 0, 600)
                continue
            finished = scene.run("bash", "-c", line)
            output = f"{line}\n{finished.stdout}{finished.stderr}"
            # With no GPU a real launch fails, and two of the models do not fit the named one.
            may_fail = re.search(rf"archreg (run|explain|doctor)|{'|'.join(REAL_CONFIGS)}", line)
            # vLLM's environment lacks this package, which `transformers serve` needs.
            may_fail = may_fail or ("transformers serve" in line and "`accelerate`" in output)
            # Most lines name no device, and this host has none.
            may_fail = may_fail or set(re.findall(r": ((?:will not|not judged).*)", output)) == {
                "not judged (no_device)"
            }
            assert finished.returncode == 0 or (may_fail and "Cause:" in output), output


def test_the_python_sample_runs(scene, hub):
    sample = enter(scene, hub, "vllm-newest")(blocks("docs/library.md", "python")[0])
    finished = scene.run(
        "/usr/bin/python3", "-c", sample, PYTHONPATH=BUILD / "lib/python3/dist-packages"
    )
    assert "starts passed" in finished.stdout, finished.stderr


SAMPLES = [
    sample.removeprefix("$ ")
    for page in ("README.md", "docs/fixes.md")
    for sample in blocks(page, "")
    if sample.startswith(("$ archreg check", "$ archreg fit"))
]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.partition("\n")[0])
def test_a_sample_verdict_is_real(scene, hub, sample):
    enter(scene, hub, "vllm-newest" if "llama-8b" in sample else "vllm-cpu")
    command, _, shown = sample.partition("\n")
    assert_shown(shown, scene.run("bash", "-c", command).stdout)


def test_the_tutorial_goes_as_it_is_told(box):
    shutil.copytree(installed_engine("chat-model"), box.root / "smol")
    box.environment["PATH"] = f"{ARCHREG.parent}:{installed_engine('vllm-cpu')}/bin:/usr/bin:/bin"
    box.environment["VLLM_CPU_KVCACHE_SPACE"] = "1"  # The page exports it.
    code = 0
    for step in re.split(r"^\$ ", "".join(blocks("docs/tutorial.md", "console")), flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        finished = box.run("bash", "-c", f"(exit {code}); {command}")
        code = finished.returncode
        assert_shown(shown, finished.stdout)
