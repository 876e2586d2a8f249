"""Launches of llama-server that name their models in a variable or a folder."""

import sys

from harness import SOURCE

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS, WIDTH
from oracle.gguf_parts import projector


def write(build, name, model=None, is_broken=False):
    (build.box.root / name).parent.mkdir(parents=True, exist_ok=True)
    model = model or MAKERS["llama"]()
    if is_broken:
        model.tensors.pop()
    return build.write(model, name)


def test_a_variable_names_the_model_unless_the_line_does(build):
    write(build, "sound.gguf")
    write(build, "broken.gguf", is_broken=True)
    answer = build.answer("--", "llama-server", "-c", "256", LLAMA_ARG_MODEL="broken.gguf")
    assert (answer["verdict"], answer["diagnosis"]["cause"]) == ("refused", "weights_mismatch")
    launch = ("--", "LLAMA_ARG_MODEL=broken.gguf", "llama-server", "-m", "sound.gguf")
    assert build.answer(*launch)["verdict"] == "starts"
    assert build.answer("--", "llama-server", LLAMA_ARG_MODEL="sound.gguf")["verdict"] == "starts"


def test_a_variable_names_a_cached_repository(newer):
    write(newer, f"hub/models--org--name/snapshots/{'a' * 40}/m-Q4_K_M.gguf")
    newer.box.write("hub/models--org--name/refs/main", "a" * 40)
    variables = {"HF_HUB_CACHE": "hub", "LLAMA_ARG_HF_REPO": "org/name"}
    assert newer.answer("--", "llama-server", "-c", "256", **variables)["verdict"] == "starts"


def test_each_model_of_a_router_is_judged_with_its_projector(newer):
    write(newer, "all/a.gguf")
    write(newer, "all/b.gguf", is_broken=True)
    for name, width in (("c", WIDTH), ("d", 2 * WIDTH)):
        write(newer, f"all/{name}/m.gguf")
        write(newer, f"all/{name}/mmproj.gguf", projector(text_width=width))
    newer.box.write("all/notes/README.md")
    answers = newer.answer("--", "llama-server", "--models-dir", "all", "--models-max", "1")
    verdicts = [each["verdict"] for each in answers["models"]]
    assert verdicts == ["starts", "refused", "starts", "refused"]

    presets = newer.answer("--", "llama-server", "--models-dir", "all", "--models-preset", "p.ini")
    assert (presets["verdict"], presets["diagnosis"]["culprit"]) == (
        "not_judged",
        "--models-preset",
    )
