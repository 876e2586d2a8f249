import os
import sys

import pytest
from harness import BUILD, Sandbox

sys.path.insert(0, str(BUILD / "lib/python3/dist-packages"))


@pytest.fixture
def box(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture
def example(box):
    box.use_example()
    return box


@pytest.fixture
def mini(box):
    box.install_miniature_vllm()
    return box


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and "ARCHREG_TESTS_MUST_RUN" in os.environ:
        report.outcome = "failed"
