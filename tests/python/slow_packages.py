"""The wheel and the archive, on a host with glibc 2.34 and OpenSSL 3, and nothing else."""

import json
import os
import shutil
import sys

import pytest
from harness import BUILD, CRASH_AT_EXIT, SOURCE, Sandbox, installed_engine, program
from rose_models import TENSORS, model, rehearsal_of

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    if "ARCHREG_TESTS_MUST_RUN" not in os.environ:
        pytest.skip("needs PyPI; set ARCHREG_TESTS_MUST_RUN=1")
    box = Sandbox(tmp_path_factory.mktemp("packages"))
    finished = box.run(SOURCE / "tools/deploy/pack", BUILD, ".", **os.environ)
    assert finished.returncode == 0, finished.stderr
    return box.root


@pytest.fixture
def on_old_host(box):
    """Runs a command where there is no compiler, shell, libstdc++ or libcurl."""
    old = installed_engine("glibc-2.34")
    libraries = box.root / "lib64"
    shutil.copytree(next(old.glob("*/sysroot/lib64")), libraries)
    shutil.copy(old / "lib/libcrypto.so.3", libraries)
    mounts = ["--ro-bind", libraries, "/lib64", "--ro-bind", old.parent, old.parent]
    mounts += ["--bind", box.root, box.root, "--proc", "/proc", "--dev", "/dev"]
    sandbox = [program("bwrap"), *mounts, "--unshare-net", "--unshare-pid"]
    if (tried := box.run(*sandbox, "/lib64/libc.so.6")).returncode != 0:
        pytest.skip(f"needs namespaces: {tried.stderr}")
    assert "version 2.34" in tried.stdout
    return lambda *command, **variables: box.run(*sandbox, *command, TMPDIR=box.root, **variables)


def test_the_wheel_is_small_and_passes_auditwheel(packages):
    [wheel] = packages.glob("*.whl")
    assert "-py3-none-manylinux_2_34_" in wheel.name and wheel.stat().st_size < 15e6
    assert b".libs/" not in wheel.read_bytes()  # Nothing, and above all no OpenSSL, was grafted on.


def test_the_wheel_does_the_main_job_there(packages, orchid, on_old_host):
    python = installed_engine("python-3.9") / "bin/python"
    wheel = shutil.copy(next(packages.glob("*.whl")), orchid.root)
    assert on_old_host(python, "-m", "venv", "env").returncode == 0
    installed = on_old_host("env/bin/python", "-m", "pip", "install", "--no-index", wheel)
    assert installed.returncode == 0, installed.stderr
    assert (orchid.root / "env/bin/archreg").read_bytes().startswith(b"\x7fELF")
    orchid.environment["ARCHREG_ENGINES"] = "orchid=env"

    odd = model(orchid, "odd", TENSORS | {"mlp.weight": [3, 3]})
    finished = on_old_host("env/bin/archreg", "check", "--json", model(orchid), odd, "hf://a/b")
    sound, refused, remote = json.loads(finished.stdout)["models"]
    assert rehearsal_of(sound)["stages"]["weights"] == "passed"
    assert refused["diagnosis"]["cause"] == "weights_mismatch"
    assert "install libcurl" in remote["error"]

    code = "import archreg; c = archreg.Client(); print(c.rehearse('rose').status); c.query('')"
    library = on_old_host("env/bin/python", "-c", code)
    assert library.stdout == "supported\n" and "ArchregError" in library.stderr


def test_the_archive_does_it_with_no_python_from_any_folder(packages, box, on_old_host):
    shutil.unpack_archive(next(packages.glob("*.tar.gz")), box.root)
    archreg = next(box.root.glob("archreg-*")).rename(box.root / "any place") / "bin/archreg"
    engine = f"llama.cpp={installed_engine('llama.cpp-9222')}"
    MAKERS["llama"]().write(box.root / "m.gguf")
    checked = on_old_host(archreg, "check", "m.gguf", "--strict", "--engine", engine)
    assert checked.returncode == 0, checked.stdout + checked.stderr

    plugin = box.use_example(CRASH_AT_EXIT)
    for ptrace in ("true", "false"):
        inspected = on_old_host(
            archreg, "inspect", plugin, "--json", "--refresh", "--ptrace", ptrace
        )
        stack = json.loads(inspected.stdout)["diagnosis"]["evidence"]["backtrace"]
        assert str(plugin) in [frame["object"] for frame in stack]
    ran = on_old_host(archreg, "run", "--", "./absent")
    assert ran.returncode == 127 and "Cause:" in ran.stderr
