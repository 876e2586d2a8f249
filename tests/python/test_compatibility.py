"""Files kept from versions 0.1 and 0.2."""

import json
import shutil

import pytest
import released_outputs
from harness import SOURCE
from released_models import write_models
from rose_models import HEADLESS, check, model

KEPT = SOURCE / "tests/compatibility/0.1"


@pytest.fixture
def kept(box):
    shutil.copytree(KEPT, box.root, dirs_exist_ok=True)
    box.options = ["--plugin-file", box.library("libkept.so", "", "plugin.c")]
    return box


def test_a_plugin_built_with_the_old_header_is_understood(kept):
    assert kept.json("query", "Working")["results"][0]["capabilities"] == {
        "flag": True,
        "count": -5000000000,
        "ratio": 0.25,
        "text": "words",
        "items": ["first"],
    }
    assert "on purpose" in kept.json("query", "Broken")["diagnosis"]["summary"]
    for mood, cause in (("declining", "declined"), ("failing", "plugin_error")):
        assert kept.json("query", "Working", KEPT_MOOD=mood)["diagnosis"]["cause"] == cause


def test_the_old_snapshot_compares(kept):
    assert kept.json("diff", "snapshot.json")["changes"] == []
    assert kept.text("diff", "snapshot.json", KEPT_MOOD="failing").returncode == 1


def test_the_old_cache_entry_is_a_miss_and_no_error(kept):
    """That release did not track all that an answer depends on, so its entries are not trusted."""
    kept.json("query", "Working")
    [entry] = kept.root.glob("cache/*.entry")
    shutil.copy(KEPT / "plugin.entry", entry)
    assert "another format" in kept.json("cache", "explain")["plugins"][0]["reasons"][0]
    finished = kept.text("query", "Working", "--json")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert not json.loads(finished.stdout)["results"][0]["cache"]["hit"]
    shutil.copy(KEPT / "plugin.entry", entry)
    assert kept.json("cache", "prune")["removed"] == 1


def test_the_old_settings_mean_the_same(kept):
    kept.options = []
    root = kept.root
    expected = {
        "plugin_dirs": [f"{root}/plugins"],
        "plugin_files": [f"{root}/extra.so"],
        "engines": [f"llama.cpp={root}/libllama.so", f"vllm={root}/python"],
        "plugin": "extra",
        "cache_dir": f"{root}/cache",
        "cache_limit": 64,
        "refresh": True,
        "hash": "sha256",
        "timeout": 30,
        "memory_limit": 4096,
        "experiment_budget": 5,
        "jobs": 3,
        "ptrace": False,
        "env": ["CUDA_VISIBLE_DEVICES=0"],
        "server": "http://127.0.0.1:8421",
        "token_file": f"{root}/token",
        "trace": f"{root}/trace.json",
        "json": True,
        "socket": f"{root}/archreg.sock",
        "socket_mode": "0660",
        "listen": "127.0.0.1:8421",
        "allowed_hosts": ["archreg.example"],
        "require_architectures": ["ExampleForCausalLM@extra+supports_lora"],
    }
    settings = kept.json("config", "--config", "settings.yaml")["settings"]
    assert {key: settings[key] for key in expected} == expected


def as_far_as_released(now, then):
    """`now` without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as_released(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as_released, now, then))
    return now


@pytest.mark.parametrize(
    ("part", "observe"),
    [
        ("commands", released_outputs.command_outputs),
        ("routes", released_outputs.route_outputs),
    ],
)
def test_every_released_output_is_still_given(box, part, observe):
    released_outputs.prepare(box, KEPT)
    then = json.loads((KEPT / "outputs.json").read_text())[part]
    assert as_far_as_released(observe(box), then) == then


@pytest.fixture
def second(orchid):
    shutil.copytree(KEPT.with_name("0.2"), orchid.root, dirs_exist_ok=True)
    return orchid


def test_a_snapshot_from_before_verdicts_shows_only_real_losses(second):
    write_models(second)
    assert second.text("diff", "snapshot.json").stdout == "No change in what is supported.\n"
    model(second, "on-assumed-gpu", HEADLESS, is_gpu_build=True)
    [change] = second.json("diff", "snapshot.json")["changes"]
    assert (change["change"], change["is_loss"]) == ("model_serves_noise", True)


def test_the_old_skeletons_are_judged_as_their_models_were(second):
    answers = check(second, "sound.skeleton", "misshapen.skeleton")[1]["models"]
    assert [answer["verdict"] for answer in answers] == ["starts", "refused"]
    assert answers[1]["diagnosis"]["culprit"] == "mlp.weight"


def test_the_settings_that_came_with_rehearsals_mean_the_same(second):
    del second.environment["ARCHREG_ENGINES"], second.environment["ARCHREG_ADAPTER_DIRS"]
    expected = {
        "adapter_dirs": [f"{second.root}/adapters"],
        "engines": [f"orchid={second.root}/python"],
        "require_models": [f"{second.root}/sound -- --context 64"],
        "keep_warm": True,
        "allow": [],
    }
    settings = second.json("config", "--config", "settings.yaml")["settings"]
    assert {key: settings[key] for key in expected} == expected
