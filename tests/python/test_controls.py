"""The adapters' controls are what control_models.py writes. The slow tests start the Python one."""

import zlib

import pytest
from control_models import CONTROLS, save
from harness import BUILD, SOURCE, installed_engine

ADAPTERS = BUILD / "lib/archreg/adapters"


def content_of(skeleton):
    """Versions of zlib compress the same bytes differently."""
    return zlib.decompress(skeleton.read_bytes().partition(b"\n")[2])


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_is_the_scripts_model(tmp_path, name):
    save(CONTROLS[name], tmp_path / "fresh.skeleton")
    assert content_of(SOURCE / name) == content_of(tmp_path / "fresh.skeleton")


def test_every_shipped_adapter_has_a_control():
    manifests = list(ADAPTERS.glob("*/engine.yaml"))
    assert len(manifests) >= 4
    for manifest in manifests:
        assert "control: control.skeleton" in manifest.read_text()
        assert content_of(manifest.with_name("control.skeleton"))


@pytest.mark.parametrize("build", [6191, 9222])
def test_llama_cpp_starts_its_control(box, build):
    box.use_python(installed_engine(f"llama.cpp-{build}"), "llama.cpp")
    assert box.json("check", ADAPTERS / "llama.cpp/control.skeleton")["verdict"] == "starts"
