"""`fix` and `archreg fit` on real processes. tests/check has the searches' own tables."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ARCHREG, eventually

L4 = ("--device", "L4")


@pytest.fixture
def fern(box):
    shutil.copytree(Path(__file__).with_name("fern"), box.root / "adapters/fern")
    (box.root / "tmp").mkdir()
    script = f"#!{sys.executable}\nimport json, os, sys\n"
    box.write("bin/fern", script + "print(json.dumps([sys.argv[1:], dict(os.environ)]))").chmod(
        0o755
    )
    box.environment |= {
        "ARCHREG_ADAPTER_DIRS": str(box.root / "adapters"),
        "ARCHREG_ENGINES": f"fern={sys.executable}",
        "TMPDIR": str(box.root / "tmp"),
        "PATH": f"{box.root}/bin:/usr/bin:/bin",
    }
    return box


def model(box, name="m", **keys):
    config = {"architectures": ["FernForCausalLM"], "context": 131072, "size": 15} | keys
    box.write(f"{name}/config.json", json.dumps(config))
    return name


def check(box, *words, **variables):
    return json.loads(box.text("check", "--json", *words, **variables).stdout)


def pasted(box, shell, command, **variables):
    """The arguments and variables that the engine's program gets."""
    finished = box.run(shell, "-c", command, **variables)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_one_fix_cures_several_faults_and_keeps_the_exit_code(fern):
    words = [model(fern, size=8), "--device", "T4", "--", "--nmae", "x"]
    answer = check(fern, *words, FERN_PORT="tcp://a:1")
    diagnosis = answer["diagnosis"]
    assert diagnosis == answer["results"][0]["diagnosis"]
    fix = diagnosis["fix"]
    assert fix["arguments"] == ["--name", "x", "--dtype", "half", "--context", "53760"]
    assert fix["environment"] == {"FERN_PORT": None}
    causes = [each["cause"] for each in diagnosis["other_faults"]]
    assert causes == ["environment", "unsupported_feature", "too_large"]
    assert check(fern, *words[:4], *fix["arguments"])["verdict"] == "starts"
    arguments, variables = pasted(fern, "sh", fix["command"], FERN_PORT="tcp://a:1")
    assert arguments == ["serve", "m", *fix["arguments"]]
    assert "FERN_PORT" not in variables
    again = check(fern, "--device", "T4", "--", *fix["command"].split(), FERN_PORT="tcp://a:1")
    assert again["verdict"] == "starts"

    finished = fern.text("check", *words, FERN_PORT="tcp://a:1")
    assert finished.returncode == 3
    assert f"Fix:   {fix['command']}\n" in finished.stdout
    assert "Cost:  The context falls from 131,072 tokens to 53,760.\n" in finished.stdout
    assert finished.stdout.count("Also:  ") == 3


def test_a_command_has_the_variables_that_it_was_rehearsed_with(fern):
    fix = check(fern, model(fern), *L4, "--env", "FERN_A=1 2")["diagnosis"]["fix"]
    assert pasted(fern, "sh", fix["command"])[1]["FERN_A"] == fix["environment"]["FERN_A"] == "1 2"


def test_a_launch_keeps_its_own_words(fern):
    launch = ["FERN_A=1 2", "fern", "serve", "--name", "m", "--model", model(fern)]
    fix = check(fern, *L4, "--", *launch)["diagnosis"]["fix"]
    assert fix["command"] == "FERN_A='1 2' fern serve --model m --name m --context 57600"
    assert fix["environment"] == {"FERN_A": "1 2"}


@pytest.mark.parametrize(
    "odd", ["a b", "it's", "$(touch owned)`touch owned`", "a\nb", "\x1b[2J!", "é;*"]
)
def test_a_command_gives_back_any_path_or_value(fern, odd):
    words = [model(fern, odd), *L4, "--", "--name", odd]
    wanted = ["serve", odd, "--name", odd, "--context", "57600"]
    assert pasted(fern, "sh", check(fern, *words)["diagnosis"]["fix"]["command"])[0] == wanted
    text = fern.text("check", *words).stdout
    assert "\x1b" not in text
    [line] = (each for each in text.splitlines() if each.startswith("Fix:"))
    assert pasted(fern, "bash", line.removeprefix("Fix:"))[0] == wanted
    assert not (fern.root / "owned").exists()


@pytest.mark.parametrize("flag", ["--api-key", "--api-kye"])
def test_a_secret_is_not_shown_and_not_dropped(fern, flag):
    words = [model(fern), *L4, "--", flag, "correct-horse"]
    for form in ([], ["--json"]):
        finished = fern.text("check", *form, *words)
        assert "horse" not in finished.stdout + finished.stderr
    command = json.loads(finished.stdout)["diagnosis"]["fix"]["command"]
    assert fern.run("sh", "-c", command).returncode != 0
    assert "correct-horse" in pasted(fern, "sh", command, API_KEY="correct-horse")[0]


def test_broken_files_get_no_fix(fern):
    name = model(fern, is_cut=True)
    diagnosis = check(fern, name, *L4, "--", "--name", "x")["diagnosis"]
    assert "fix" not in diagnosis
    assert diagnosis["search"] == {"outcome": "none", "rehearsals": 0}
    text = fern.text("check", name, *L4, "--", "--nmae", "x").stdout
    assert "Rehearsed: it starts" not in text
    assert "Download the model again" in text


def test_more_gpus_are_taken_only_if_there_are_any(fern):
    name = model(fern, size=30, context=4096)
    assert check(fern, name, *L4)["diagnosis"]["fix"]["arguments"] == ["--ranks", "2"]
    assert "fix" not in check(fern, name, *L4, "--devices", "1")["diagnosis"]


def test_nothing_is_proven_on_an_assumed_gpu(fern):
    diagnosis = check(fern, model(fern), "--", "--nmae", "x", CUDA_VISIBLE_DEVICES="")["diagnosis"]
    assert ("fix" in diagnosis, diagnosis["search"]["outcome"]) == (False, "unproven")
    assert "--name x" in diagnosis["remedy"]
    assert "--device" in diagnosis["remedy"]


def test_without_a_search_no_value_is_advised(fern):
    diagnosis = check(fern, model(fern), *L4, "--fix-budget", "0")["diagnosis"]
    assert "search" not in diagnosis
    assert not any(map(str.isdigit, diagnosis["remedy"]))


def test_a_search_that_runs_out_of_time_says_so_and_is_not_remembered(fern):
    name = model(fern, waits_for=str(fern.root / "go"))
    diagnosis = check(fern, name, *L4, "--fix-budget", "0.5")["diagnosis"]
    assert (diagnosis["cause"], diagnosis["search"]["outcome"]) == ("too_large", "out_of_time")
    assert "ran out of time" in diagnosis["remedy"]
    finished = fern.text("fit", name, *L4, "--context", "8k", "--fix-budget", "0.5")
    assert finished.returncode == 3
    assert "may yet fit" in finished.stdout
    fern.write("go")
    assert check(fern, name, *L4)["diagnosis"]["search"]["outcome"] == "found"


def processes_with(text):
    def has_it(entry):
        try:
            return text.encode() in (entry / "cmdline").read_bytes()
        except OSError:
            return False

    return [entry for entry in Path("/proc").glob("[0-9]*") if has_it(entry)]


@pytest.mark.parametrize("words", [["check"], ["fit", "--context", "8k"]])
def test_a_search_shows_progress_and_ends_cleanly_on_ctrl_c(fern, words):
    command = [ARCHREG, *words, model(fern, waits_for="/nowhere"), *L4]
    options = {"cwd": fern.root, "env": fern.environment, "start_new_session": True, "text": True}
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **options, **restore, **pipes) as search:
        assert any("searching" in line for line in search.stderr)
        os.killpg(search.pid, signal.SIGINT)
        assert search.wait(60) == -signal.SIGINT
        assert search.stdout.read() == ""
    assert list((fern.root / "tmp").iterdir()) == []
    eventually(lambda: not processes_with(str(fern.root)))


def test_fit_prints_a_table_and_the_commands(fern):
    devices = ["--device", "T4", *L4, "--device", "H100", "--device", "cuda:8.0:1GiB"]
    finished = fern.text("fit", model(fern), *devices)
    assert finished.returncode == 0
    rows = [line.split()[:2] for line in finished.stdout.splitlines()[2:6]]
    assert rows == [["T4", "3"], ["L4", "2"], ["H100", "1"], ["cuda:8.0:1GiB", "none"]]
    assert "On 2 x L4:\n  fern serve m --ranks 2\n" in finished.stdout

    *plans, last = fern.json("fit", "m", *devices)["plans"]
    assert (last["devices"], last["diagnosis"]["cause"]) == (None, "too_large")
    for plan in plans:
        assert plan["proven"]
        assert plan["kv_tokens"] >= plan["context_length"] == 131072
        answer = check(fern, "m", "--device", plan["device"], "--", *plan["arguments"])
        assert answer["results"][0]["rehearsal"]["memory"] == plan["memory"]
        assert answer["verdict"] == "starts"


def test_fit_takes_a_config_alone_or_a_model_on_the_hub(fern, hub):
    hub.add("org/fern", fern.root / model(fern))
    names = {"m/config.json": "m", "hf://org/fern": "org/fern", "org/fern": "org/fern"}
    for name, shown in names.items():
        [plan] = fern.json("fit", name, *L4, "--context", "8192", "--concurrency", "8")["plans"]
        assert plan["command"] == f"fern serve {shown} --context 8192 --ranks 2"


@pytest.mark.parametrize(
    ("keys", "words", "code", "mention"),
    [
        ({}, ["--device", "L5"], 2, "not 'L5'"),
        ({}, ["--context", "200000"], 2, "model's own context of 131,072"),
        ({}, ["--context", "0"], 2, "--context: expected"),
        ({}, ["--concurrency", "many"], 2, "--concurrency: expected"),
        ({}, ["other"], 2, "usage: archreg fit MODEL"),
        ({"size": 900}, L4, 1, "no split over up to 8 x L4"),
        ({"is_cut": True}, L4, 1, "Download the model again"),
    ],
)
def test_fit_says_why_it_has_no_plan(fern, keys, words, code, mention):
    finished = fern.text("fit", model(fern, **keys), *words)
    assert finished.returncode == code
    assert mention in finished.stdout + finished.stderr
