"""`check -f` on real vLLM: the shipped manifest, and the manual's CI job from the wheel on."""

import json
import os
import shutil
import xml.etree.ElementTree as ElementTree

import pytest
from doc_pages import assert_shown, blocks
from harness import BUILD, SOURCE, installed_engine

PAGE = "docs/files.md"


def test_the_shipped_manifest_starts_and_needs_its_shared_memory(box):
    options = ["--engine", f"vllm={installed_engine('vllm-newest')}", "--json"]
    options += ["--mount", f"/model={installed_engine('chat-model')}"]

    def answer(text):
        box.write("pod.yaml", text)
        finished = box.text("check", "-f", "pod.yaml", *options)
        [launch] = json.loads(finished.stdout)["models"]
        return finished.returncode, launch

    shipped = (SOURCE / "tools/deploy/kubernetes.yaml").read_text()
    assert answer(shipped)[0] == 0
    split = shipped.replace('"8192"]', '"8192", -tp, "3"]').replace("gpu: 1", "gpu: 3")
    assert answer(split)[0] == 0
    code, launch = answer(split.replace("mountPath: /dev/shm", "mountPath: /unused"))
    assert code == 1 and "/dev/shm" in launch["diagnosis"]["summary"]


def test_the_job_goes_from_a_refusal_to_a_start(box, hub):
    job = pytest.importorskip("yaml").safe_load(blocks(PAGE, "yaml")[0])["jobs"]["check"]
    *preparations, check = (step["run"] for step in job["steps"] if "run" in step)
    hub.add("HuggingFaceTB/SmolLM2-135M-Instruct", installed_engine("chat-model"))
    helm = installed_engine("helm") / "bin"
    packaged = box.run(SOURCE / "tools/package", **os.environ)
    assert packaged.returncode == 0, packaged.stderr
    shutil.copytree(BUILD / "packages", box.root / "wheels")
    for place in ("chart", "examples/chart"):
        shutil.copytree(SOURCE / "examples/chart", box.root / place)
    box.run("/usr/bin/python3", "-m", "venv", "venv")
    # The installers need this host's settings and their caches.
    box.environment = os.environ | box.environment | {"HOME": os.environ["HOME"]}
    box.environment["PATH"] = f"{box.root}/venv/bin:{helm}:/usr/bin:/bin"

    def step(line):
        return box.run("bash", "-eo", "pipefail", "-c", line)

    for line in preparations:
        assert (finished := step(line)).returncode == 0, finished.stderr
    assert step(check).returncode == 3
    report = box.root / job["steps"][-1]["with"]["sarif_file"]
    [result] = json.loads(report.read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (box.root / place).is_file() and "--max-model-len 8192" in result["message"]["text"]
    command, _, shown = blocks(PAGE, "console")[0].removeprefix("$ ").partition("\n")
    assert_shown(shown, step(command).stdout)

    values = box.root / "chart/values.yaml"
    values.write_text(values.read_text().replace("16384", "8192"))
    assert step(check).returncode == 0
    assert ElementTree.parse(box.root / "launches.xml").getroot().get("failures") == "0"
    shutil.rmtree(box.root / "cache")
