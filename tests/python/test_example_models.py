"""tools/setup ends by rehearsing these."""

import pytest
from control_models import save
from example_models import EXAMPLES
from harness import SOURCE, installed_engine
from test_controls import content_of

MODELS = SOURCE / "examples/models"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_the_scripts_model(tmp_path, name):
    save(EXAMPLES[name], tmp_path / "fresh.skeleton")
    assert content_of(MODELS / f"{name}.skeleton") == content_of(tmp_path / "fresh.skeleton")


def test_one_gguf_starts_and_the_other_does_not(box):
    box.use_python(installed_engine("llama.cpp-9222"), "llama.cpp")
    answers = box.json("check", MODELS / "sound-gguf.skeleton", MODELS / "broken-gguf.skeleton")
    assert [answer["verdict"] for answer in answers["models"]] == ["starts", "refused"]
