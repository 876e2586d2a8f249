"""Other launches of llama-server: `llama serve`, and models in a variable or a folder."""

import json
import shutil
import sys

import pytest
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


# Makes a copy of llama-server behave as the one program of newer builds, which wants a subcommand.
SUBCOMMAND = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <string.h>
    static int (*own_main)(int, char**, char**);
    static int dispatch(int count, char** words, char** variables) {
      if (strcmp(basename(words[0]), "llama") != 0) return own_main(count, words, variables);
      return strcmp(words[1], "serve") == 0 ? own_main(count - 1, words + 1, variables) : 1;
    }
    int __libc_start_main(void* main, int count, char** words, void* a, void* b, void* c, void* d) {
      own_main = main;
      int (*start)(void*, int, char**, void*, void*, void*, void*) =
          dlsym(RTLD_NEXT, "__libc_start_main");
      return start(dispatch, count, words, a, b, c, d);
    }"""


@pytest.mark.parametrize("subcommand", ["serve", "server"])
def test_llama_serve_is_a_launch_and_stays_one_in_its_fix(newer, subcommand):
    write(newer, "m.gguf")
    launch = ("--", "llama", subcommand, "-m", "m.gguf")
    assert newer.answer(*launch, "-c", "256")["verdict"] == "starts"
    fix = newer.answer(*launch, "--n-ctx", "256")["diagnosis"]["fix"]
    assert fix["command"] == f"llama {subcommand} -m m.gguf --ctx-size 256"
    assert "llama serve" in newer.answer("--", "llama", "quantize", "m.gguf")["error"]


def test_a_build_with_only_the_one_program_is_rehearsed_in_it(alone):
    box = alone.box
    (box.root / "alone").rename(box.root / "lib")
    for name in ("libllama.so.0", "libllama.so.0.0.1"):
        (box.root / "lib" / name).unlink()
        (box.root / "lib" / name).symlink_to("libllama.so")
    (box.root / "bin").mkdir()
    shutil.copy(alone.prefix / "bin/llama-server", box.root / "bin/llama")
    box.environment["LD_PRELOAD"] = str(box.library("libsubcommand.so", SUBCOMMAND))
    write(alone, "m.gguf")
    launch = ("check", "--json", "--", "bin/llama", "serve", "-m", "m.gguf")
    [result] = json.loads(box.text(*launch, "-c", "256").stdout)["results"]
    assert (result["verdict"], result["rehearsal"]["memory"]["context_length"]) == ("starts", 256)
    fix = json.loads(box.text(*launch, "--ctx-sise", "256").stdout)["diagnosis"]["fix"]
    assert fix["command"].endswith("--ctx-size 256")


@pytest.mark.parametrize(
    "line",
    ["llama_server: listening on http://127.0.0.1:8080", "main: listening on unix:///l.sock"],
)
def test_a_server_that_is_listening_is_ready_and_outlives_a_bad_request(box, line):
    log = f"""\
        0.00.100.000 I srv    load_model: loading model 'm.gguf'
        0.01.200.000 I srv  {line}
        0.05.000.000 E srv    send_error: task id = 0, error: request exceeds the context size
        """
    assert box.json("explain", box.write("log", log))["status"] == "succeeded"
