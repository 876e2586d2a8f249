"""The proven fix that `run` gives for a failed launch, and the line that `explain` offers."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from broken_launches import Stage
from harness import ARCHREG, SOURCE, eventually, installed_engine
from offered_lines import offered_line, paste_line
from rose_models import model

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS

SECRET = "madeUp5Tq8Wn2Xc7Jv4Hb9Lm"
RUN = (ARCHREG, "run", "--report", "report", "--termination-log", "last")
MISSPELT = ("moss", "serve", "rose", "--contxt", "64")


def diagnosis_in(box):
    return json.loads((box.root / "report").read_text())["diagnosis"]


def run(box, *words, **variables):
    finished = box.run(*RUN, *words, **variables)
    return finished, diagnosis_in(box)


def test_the_fix_is_in_the_text_and_both_files_and_starts(moss):
    launch = ("moss", "serve", model(moss, "a 'rose'"), "--contxt", "64", "--dtype", "fp16")
    finished, diagnosis = run(moss, "--", *launch, "--api-key", SECRET)
    fix = diagnosis["fix"]
    assert (finished.returncode, diagnosis["search"]["outcome"]) == (1, "found")
    assert fix["arguments"] == ["--context", "64", "--dtype", "half", "--api-key", "[masked]"]
    assert [each["culprit"] for each in diagnosis["other_faults"]] == ["--contxt"]
    told, last = finished.stderr.partition("archreg: ")[2], (moss.root / "last").read_text()
    assert told.index("Cause:") < told.index("searching for a fix") < told.index(fix["command"])
    assert fix["command"] in last and last.count("Cause (") == 1
    assert SECRET not in told + last + json.dumps(diagnosis)
    assert moss.run("sh", "-c", fix["command"], API_KEY=SECRET).stdout == "moss is ready\n"
    assert not list((moss.root / "tmp").iterdir())


def test_json_has_the_cause_at_once_and_the_fix_last(moss):
    model(moss)
    finished, diagnosis = run(moss, "--json", "--", *MISSPELT)
    first, last = (json.loads(line)["diagnosis"] for line in finished.stderr.splitlines()[-2:])
    assert (first["culprit"], first["search"]) == ("--contxt", {"outcome": "searching"})
    assert last == diagnosis and last["fix"]["command"] == "moss serve rose --context 64"


@pytest.mark.parametrize(
    ("command", "fixed"),
    [
        (["env", "MOSS_PACE=x", "moss", "serve", "in/rose"], "moss serve in/rose"),
        (["sh", "-c", "cd in; MOSS_PACE=x moss serve rose; exit 7"], "/moss serve rose"),
        (["sh", "-c", "cd in; export MOSS_PACE=x; exec moss serve rose"], "/moss serve rose"),
        (["sh", "-c", "MOSS_PACE=x moss serve in/rose 2>&1 | cat"], "/moss serve in/rose"),
    ],
)
def test_behind_a_wrapper_it_takes_the_engines_own_variables_and_folder(moss, command, fixed):
    model(moss, "in/rose")
    finished, diagnosis = run(moss, "--", *command)
    assert finished.returncode == moss.run(*command).returncode
    assert diagnosis["fix"]["environment"] == {"MOSS_PACE": None}
    assert diagnosis["fix"]["command"].endswith(fixed)


@pytest.mark.parametrize(
    "line",
    [
        "--env MOSS_PACE=1 --env MOSS_KEY={} -- moss serve in/rose --contxt 64",
        "-- sh -c 'cd in; export MOSS_PACE=1 MOSS_KEY={} MINE=1; moss serve rose --contxt 64'",
    ],
)
def test_the_fix_has_the_variables_and_the_folder_that_it_was_proven_with(moss, line):
    model(moss, "in/rose", needs_pace=True)
    finished, diagnosis = run(moss, *shlex.split(line.format(SECRET)))
    fix = diagnosis["fix"]
    assert fix["environment"] == {"MOSS_KEY": "[masked]", "MOSS_PACE": "1"}
    assert "MOSS_PACE=1" in diagnosis["evidence"]["check_command"]
    assert SECRET not in finished.stderr + json.dumps(diagnosis)
    assert moss.run("sh", "-c", fix["command"]).returncode != 0
    assert moss.run("sh", "-c", fix["command"], MOSS_KEY=SECRET).stdout == "moss is ready\n"


def test_the_key_after_a_misspelt_flag_is_masked(moss):
    finished, diagnosis = run(moss, "--", "moss", "serve", model(moss), "--api-kye", SECRET)
    assert diagnosis["fix"]["arguments"] == ["--api-key", "[masked]"]
    assert SECRET not in finished.stderr.partition("archreg: ")[2] + json.dumps(diagnosis)


def test_one_engines_cause_does_not_get_anothers_fix(moss):
    model(moss)
    script = "moss serve rose --contxt 64; moss serve rose --contxt 32 2>/dev/null; exit 1"
    assert "search" not in run(moss, "--", "sh", "-c", script)[1]


def test_a_model_in_the_hub_cache_is_at_hand(moss):
    model(moss, f"hub/models--org--name/snapshots/{'a' * 40}")
    moss.write("hub/models--org--name/refs/main", "a" * 40)
    _, diagnosis = run(moss, "--", "moss", "serve", "org/name", "--contxt=64", HF_HUB_CACHE="hub")
    assert diagnosis["fix"]["command"].startswith("moss serve org/name --context")


def test_the_launch_alone_says_which_engine_is_asked(moss):
    model(moss)
    others = {"ARCHREG_ENGINES": "moss=/absent", "ARCHREG_SERVER": f"unix:{moss.root}/absent"}
    assert "fix" in run(moss, "--", *MISSPELT, **others)[1]


def test_the_models_code_is_trusted_only_if_the_launch_trusts_it(moss):
    model(moss, needs_trust=True)
    assert "fix" not in run(moss, "--", *MISSPELT)[1]
    assert "fix" in run(moss, "--", *MISSPELT, "--trust-remote-code")[1]


REFUSAL = "raise ValueError('unrecognized arguments: --odd')"


@pytest.mark.parametrize(
    ("words", "variables"),
    [
        (["--fix-budget", "0", "--", *MISSPELT], {}),
        (["--", *MISSPELT], {"ARCHREG_FIX_BUDGET": "0"}),
        (["--", "moss", "serve", "org/absent", "--contxt", "64"], {}),
        (["--", "moss", "serve", "hf://org/name", "--contxt", "64"], {}),
        (["--", "moss", "serve", "cut"], {}),
        (["--", *MISSPELT], {"BEFORE_MOSS": "import absent"}),
        (["--", *MISSPELT], {"BEFORE_MOSS": "os.abort()"}),
        (["--", *MISSPELT], {"BEFORE_MOSS": "os.kill(os.getpid(), 9)"}),
        (["--", "moss", "serve", "rose"], {"AFTER_MOSS": REFUSAL}),
        # Such a wrapper starts the engine on another host.
        (["--", sys.executable, "-c", REFUSAL, *MISSPELT], {}),
    ],
)
def test_no_search_where_none_can_help(moss, hub, words, variables):
    model(moss)
    model(moss, "cut", is_cut=True)
    finished, diagnosis = run(moss, *words, **variables)
    assert finished.returncode != 0 and "search" not in diagnosis
    assert "searching" not in finished.stderr and not (moss.root / "cache").exists()
    assert not hub.requests


@pytest.mark.parametrize("arguments", [[], ["--contxt", "64"]])
def test_no_fix_for_a_fault_that_the_launch_did_not_have(moss, arguments):
    finished, diagnosis = run(
        moss, "--", "moss", "serve", model(moss), *arguments, BEFORE_MOSS=REFUSAL
    )
    assert (diagnosis["culprit"], diagnosis["search"]) == ("--odd", {"outcome": "not_reproduced"})
    assert "fix" not in diagnosis and "does not meet this fault" in finished.stderr


def test_a_search_that_runs_out_of_time_says_so(moss):
    model(moss, hangs=True)
    finished, diagnosis = run(moss, "--fix-budget", "1", "--", *MISSPELT)
    assert (finished.returncode, diagnosis["search"]["outcome"]) == (1, "out_of_time")
    assert "ran out of time" in finished.stderr and not searchers(moss)


def searchers(box):
    """The processes that have the sandbox's variables."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"HOME={box.root}\0".encode() in (folder / "environ").read_bytes():
                found.append(folder.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_ends_the_search_and_loses_nothing(moss, number):
    model(moss, hangs=True)
    with (moss.root / "errors").open("w") as errors:
        process = subprocess.Popen(
            [*RUN, "--fix-budget", "600", "--", *MISSPELT],
            env=moss.environment,
            cwd=moss.root,
            stderr=errors,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    # The second skeleton is that of the first candidate, whose rehearsal never ends.
    eventually(lambda: list(moss.root.glob("tmp/archreg-scratch-*/2")))
    assert "--contxt" in (moss.root / "last").read_text()
    assert "Cause:" in (moss.root / "errors").read_text()
    process.send_signal(number)
    was_killed = number == signal.SIGKILL
    assert process.wait(30) == (-number if was_killed else 1)
    diagnosis = diagnosis_in(moss)
    assert diagnosis["culprit"] == "--contxt"
    assert diagnosis["search"]["outcome"] == ("searching" if was_killed else "interrupted")
    eventually(lambda: not searchers(moss) and not os.listdir(moss.root / "tmp"))


def test_a_stop_from_outside_starts_no_search(moss):
    model(moss)
    waits = (
        "import signal; signal.signal(15, lambda *_: Parser().parse_args(['--contxt']));"
        "print('starting', flush=True); time.sleep(600)"
    )
    process = subprocess.Popen(
        [*RUN, "--", *MISSPELT],
        env=moss.environment | {"BEFORE_MOSS": waits},
        cwd=moss.root,
        stdout=subprocess.PIPE,
    )
    process.stdout.readline()
    process.terminate()
    assert process.wait(30) == 1 and "search" not in diagnosis_in(moss)


def test_a_command_too_long_for_the_termination_log_is_left_out_whole(moss):
    model(moss)
    _, diagnosis = run(moss, "--", *MISSPELT, "--name", "long " * 1000)
    last = (moss.root / "last").read_text()
    assert "fix" in diagnosis and len(last.encode()) <= 4096
    assert "--context 64" in last and "long" not in last


def test_a_report_in_a_pipe_is_followed_by_the_one_with_the_fix(moss):
    model(moss)
    printed = moss.run(ARCHREG, "run", "--report", "/dev/stdout", "--", *MISSPELT).stdout
    first, end = json.JSONDecoder().raw_decode(printed)
    assert "fix" not in first["diagnosis"] and "fix" in json.loads(printed[end:])["diagnosis"]


@pytest.fixture
def stage(newer):
    newer.box.environment["PATH"] = f"{newer.prefix}/bin:/usr/bin:/bin"
    newer.write(MAKERS["llama"]())
    with contextlib.ExitStack() as cleanup:
        yield Stage(newer.box, cleanup)


@pytest.mark.parametrize(
    ("arguments", "code", "fixed"),
    [
        (["--ctx-sise", "256"], 1, "--ctx-size 256"),
        (["-ctv", "q8_0", "-fa", "off"], 128 + signal.SIGSEGV, ""),
    ],
)
def test_llama_server_gets_its_fix_and_keeps_its_status(stage, arguments, code, fixed):
    finished, diagnosis = run(stage.box, "--", *stage.llama("m.gguf", *arguments))
    assert finished.returncode == code
    assert diagnosis["fix"]["proven"] and fixed in diagnosis["fix"]["command"]


def test_the_line_for_an_echoed_launch_finds_its_fix(stage):
    (stage.box.root / "m.gguf").rename(stage.box.root / "it's m.gguf")
    line, text = offered_line(
        stage.box, stage.llama("it's m.gguf", "--ctx-sise", "256"), echoes=True
    )
    assert "finds the fix" in text and "adding" not in text
    assert "--ctx-size 256" in paste_line(stage.box, line)["fix"]["command"]


def test_the_line_finds_the_fix_with_the_arguments_that_it_asks_for(stage):
    line, text = offered_line(stage.box, stage.llama("m.gguf", "-ctv", "q8_0", "-fa", "off"))
    assert "adding its other arguments" in text
    assert paste_line(stage.box, f"{line} -ctv q8_0 -fa off")["fix"]["proven"]


@pytest.mark.parametrize(("number", "more"), [("9222", ["-lv", "4"]), ("6191", [])])
def test_the_line_has_the_arguments_that_llama_server_reports(stage, number, more):
    box = stage.box
    box.environment["PATH"] = f"{installed_engine(f'llama.cpp-{number}')}/bin:/usr/bin:/bin"
    arguments = ["-c", "512", "-ub", "64", "-np", "2", "-ctk", "bf16", "--mmproj", "m.gguf"]
    line, _ = offered_line(box, stage.llama("m.gguf", *arguments, *more, build=number))
    for words in ("--ctx-size 512", "--ubatch-size 64", "--parallel 2", "--cache-type-k bf16"):
        assert words in line
    diagnosis = paste_line(box, line)
    assert "projector" in diagnosis["summary"] and "fix" not in diagnosis
