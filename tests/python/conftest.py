import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, Sandbox
from llama_cpp_builds import Build
from local_hub import LocalHub

sys.path.insert(0, str(BUILD / "lib/python3/dist-packages"))


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def example(box):
    box.use_example()
    return box


@pytest.fixture(params=[6191, 9222])
def build(box, request):
    """Each tested build of llama.cpp. `newer` is the one that has --fit."""
    return Build(box, request.param)


@pytest.fixture
def newer(box):
    return Build(box, 9222)


@pytest.fixture
def older(box):
    return Build(box, 6191)


@pytest.fixture
def alone(newer):
    newer.leave_server_behind()
    return newer


@pytest.fixture
def mini(box):
    box.install_miniature_vllm()
    return box


@pytest.fixture
def orchid(box):
    shutil.copytree(Path(__file__).with_name("orchid"), box.root / "adapters/orchid")
    (box.root / "tmp").mkdir(exist_ok=True)
    box.environment |= {
        "ARCHREG_ADAPTER_DIRS": str(box.root / "adapters"),
        "ARCHREG_ENGINES": f"orchid={sys.executable}",
        "TMPDIR": str(box.root / "tmp"),
    }
    return box


@pytest.fixture
def moss(box):
    """Its program is on PATH."""
    shutil.copytree(Path(__file__).with_name("moss"), box.root / "adapters/moss")
    program = (box.root / "adapters/moss/adapter.py").read_text()
    box.write("bin/moss", f"#!{sys.executable}\n{program}").chmod(0o755)
    (box.root / "tmp").mkdir(exist_ok=True)
    box.environment |= {
        "ARCHREG_ADAPTER_DIRS": str(box.root / "adapters"),
        "ARCHREG_ENGINES": f"moss={box.root}/bin/moss",
        "PATH": f"{box.root}/bin:{box.environment['PATH']}",
        "TMPDIR": str(box.root / "tmp"),
    }
    return box


@pytest.fixture
def hub(box):
    served = LocalHub()
    box.environment |= {"HF_ENDPOINT": served.url, "ARCHREG_HUB_PATIENCE": "0"}
    yield served
    served.close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and "ARCHREG_TESTS_MUST_RUN" in os.environ:
        report.outcome = "failed"
