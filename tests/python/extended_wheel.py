"""pip install of the last commit, from outside the checkout."""

import json
import os
import subprocess

import pytest
from harness import CRASH_AT_EXIT, SOURCE
from test_package import ENGINE, LLAMA


def test_the_wheel_carries_the_programs_the_package_and_the_drop_in(mini):
    if "ARCHREG_TESTS_MUST_RUN" not in os.environ:
        pytest.skip("needs PyPI and a second build; set ARCHREG_TESTS_MUST_RUN=1")
    # It is built as users build it, since the optimiser has broken Boost.Process before.
    for arguments in (["ensurepip"], ["pip", "install", "--quiet", f"git+file://{SOURCE}"]):
        subprocess.run([mini.python, "-m", *arguments], cwd=mini.root, check=True)
    installed = mini.root / "env"
    for name in ("bin/archreg", "libexec/archreg/archreg-cli", "lib/libarchreg.so.0"):
        assert (installed / name).read_bytes().startswith(b"\x7fELF"), name
    adapters = {path.parent.name for path in installed.glob("lib/archreg/adapters/*/engine.yaml")}
    assert adapters == {path.parent.name for path in SOURCE.glob("plugins/*/engine.yaml")}
    assert mini.run(installed / "bin/archreg", "doctor", *mini.options).returncode == 0

    tracer = mini.library("libtracer.so", CRASH_AT_EXIT)
    query = mini.run("env/bin/archreg", "query", LLAMA, "--json", *mini.options, LD_PRELOAD=tracer)
    assert (query.returncode, json.loads(query.stdout)["diagnosis"]["cause"]) == (0, "preload")
    assert json.loads(query.stdout)["diagnosis"]["proven"]
    sound = mini.run(mini.python, "-c", ENGINE.format(name=LLAMA, before=""))
    assert sound.stdout.startswith(f"_ModelInfo(architecture='{LLAMA}'"), sound.stderr
    mini.model("llama", "import absent")
    engine = mini.run(mini.python, "-c", ENGINE.format(name=LLAMA, before=""))
    assert engine.stderr.endswith("-m pip install absent\n")
    assert (mini.site / "archreg/py.typed").exists()
