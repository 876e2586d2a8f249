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


def test_a_repository_on_the_hub_comes_with_its_projector_and_a_draft(build, hub):
    write(build, "both/m-Q4_K_M.gguf")
    write(build, "both/m-Q8_0.gguf", is_broken=True)
    write(build, "both/mmproj-F16.gguf", projector(text_width=2 * WIDTH))
    for name in ("config.json", "model.safetensors"):
        build.box.write(f"both/{name}", "{}")
    hub.add("org/both", build.box.root / "both")

    def blame(*words, **variables):
        answer = build.answer("--fix-budget", "0", "--", "llama-server", *words, **variables)
        return answer["verdict"], (answer["diagnosis"] or {}).get("summary", "")

    verdict, summary = blame("-hf", "org/both")
    assert verdict == "refused" and "mmproj" in summary
    assert not any("Q8_0" in each.path or "safetensors" in each.path for each in hub.requests)
    plain = ("-hf", "org/both", "--no-mmproj")
    assert blame(*plain)[0] == blame(*plain, "-hfd", "org/both")[0] == "starts"
    assert blame(*plain, "--hf-file", "m-Q8_0.gguf")[0] == "refused"
    variable = "LLAMA_ARG_HFD_REPO" if build.number == 6191 else "LLAMA_ARG_SPEC_DRAFT_HF_REPO"
    for verdict, summary in (
        blame(*plain, "-hfd", "org/both:q8_0"),
        blame(*plain, **{variable: "org/both:q8_0"}),
    ):
        assert verdict == "refused" and "draft" in summary
    hub.requests.clear()
    assert (blame(*plain, "--offline")[0], hub.requests) == ("not_judged", [])


def test_a_fix_keeps_the_names_of_repositories(newer, hub):
    hub.add("org/m", write(newer, "all/m-Q8_0.gguf").parent)
    write(newer, "all/mmproj-F16.gguf", projector(text_width=WIDTH))
    launch = "llama-server -hf org/m:Q8_0 -hfd org/m"
    fix = newer.answer("--", *launch.split(), "--ctx-sise", "256")["diagnosis"]["fix"]
    assert fix["command"] == f"{launch} --ctx-size 256"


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
