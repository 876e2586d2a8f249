"""Real SGLang up to its first answer: templates, parsers, certificates, variables and adapters."""

import pytest
from harness import Sandbox, installed_engine
from sglang_launches import OWN_LAUNCHES, adapter_cases, pickle_cases, server_cases, template_cases
from vllm_folders import assert_verdict, check_each

TO_PICKLES = """
import pathlib, sys, torch
from safetensors.torch import load_file

for file in (next(pathlib.Path(each).glob("*.safetensors")) for each in sys.argv[1:]):
    name = "pytorch_model.bin" if file.stem == "model" else "adapter_model.bin"
    torch.save(load_file(file), file.with_name(name))
    file.unlink()
"""


@pytest.fixture
def box(tmp_path):
    box = Sandbox(tmp_path)
    box.use_python(installed_engine("sglang") / "bin/python", "sglang")
    box.add_drop_in()
    box.write("drop_in/sitecustomize.py", OWN_LAUNCHES)
    box.environment["ARCHREG_TIMEOUT"] = "600"
    return box


@pytest.mark.parametrize("make_cases", [template_cases, server_cases, adapter_cases])
def test_a_launch_is_judged_up_to_its_first_request(box, make_cases):
    cases = make_cases(box.root)
    answers = check_each(box, list(cases), "--device", "H100")
    for folder, verdict in cases.items():
        assert_verdict(answers[folder.name], *verdict)


def test_pickled_weights_and_adapters_are_judged(box):
    cases = pickle_cases(box.root)
    folders = [path.parent for path in box.root.glob("*/*model.safetensors")]
    assert box.run(box.python, "-c", TO_PICKLES, *folders).returncode == 0
    answers = check_each(box, list(cases), "--device", "H100")
    for folder, verdict in cases.items():
        assert_verdict(answers[folder.name], *verdict)
