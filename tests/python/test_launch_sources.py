"""Where a launch may name its model, its own program, and its /dev/shm, on the miniature engine."""

import json
import sys

import pytest
from harness import ARCHREG, SOURCE, program
from rose_models import HEADLESS, check, model, rehearsal_of

# An adapter that starts the launch's program, and wants 240 MiB of /dev/shm.
ADAPTER = """
    import argparse
    from archreg_worker.launch_program import start_program
    from . import orchid

    class Adapter(orchid.Adapter):
        def rehearse(self, rehearsal):
            with rehearsal.stage("config"):
                start_program(rehearsal, ["serve"], argparse.ArgumentParser, "parse_args")
            if "--config" in rehearsal.arguments:
                del rehearsal.arguments[-2:]
            super().rehearse(rehearsal)
            with rehearsal.stage("memory"):
                rehearsal.report_memory(shared_memory_bytes=240 << 20)
    """
MANIFEST = """
    runtime: python
    adapter: adapter.py
    errors: [errors.yaml, library_errors.yaml]
    formats: [huggingface]
    stages: [config, tokenizer, build, weights, memory]
    programs: [orchid]
    launch:
      subcommands: [serve]
      modules: [orchid_server]
      model_options: [--model-path, $ORCHID_MODEL]
      settings_options: [--config]
    """
PARSES = "import argparse\nargparse.ArgumentParser().parse_args()\nraise SystemExit('it went on')\n"
PYTHON = f"#!{sys.executable}\n"


@pytest.fixture
def engine(orchid):
    folder = orchid.root / "adapters/orchid"
    (folder / "adapter.py").rename(folder / "orchid.py")
    (folder / "library_errors.yaml").symlink_to(SOURCE / "plugins/library_errors.yaml")
    orchid.write(folder / "adapter.py", ADAPTER)
    orchid.write(folder / "engine.yaml", MANIFEST)
    model(orchid)
    model(orchid, "headless", HEADLESS)
    return orchid


def judge(box, *launch, options=("--shm-size", "1GiB"), **variables):
    return check(box, *options, "--", *launch, **variables)


def script(box, text, mode=0o755):
    box.write("bin/orchid", text).chmod(mode)
    return "bin/orchid"


@pytest.mark.parametrize(
    "text",
    [
        b"model-path: headless\n",
        b"\xef\xbb\xbfmodel_path: 'headless'  # the new one\r\nport: 1\r\n",
        b"# model-path: rose\r\n---\r\nmodel-path: rose\r\nmodel-path: headless\r\n",
        b"<<: {model-path: headless}\nother: {model-path: rose}\n",
        b'{"model-path": "headless"}',
    ],
)
def test_a_model_in_the_settings_file_gets_a_skeleton(engine, text):
    engine.write("serve.yaml", text)
    answer = judge(engine, "orchid", "serve", "--config", "serve.yaml")[1]
    assert answer["verdict"] == "serves_wrongly"
    assert answer["model"]["path"] == str(engine.root / "headless")


def test_the_line_wins_over_the_file_and_the_file_over_a_variable(engine):
    engine.write("serve.yaml", "model-path: headless\n")
    assert judge(engine, "orchid", "serve", "rose", "--config", "serve.yaml")[0] == 0
    assert judge(engine, "orchid", "serve", "--config", "serve.yaml", ORCHID_MODEL="rose")[0] == 3
    assert judge(engine, "orchid", "serve", ORCHID_MODEL="rose")[0] == 0
    assert judge(engine, "ORCHID_MODEL=headless", "orchid", "serve", ORCHID_MODEL="rose")[0] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "cannot read"), ("a: [", "serve.yaml:1"), ("&a {<<: *a}", "names no local model")],
)
def test_a_settings_file_without_a_model_is_named(engine, text, message):
    if text:
        engine.write("serve.yaml", text)
    code, answer = judge(engine, "orchid", "serve", "--config", "serve.yaml")
    assert code == 2 and message in answer["error"]


def test_a_model_in_an_object_store_is_not_judged(engine):
    launch = ("orchid", "serve", "s3://bucket/rose")
    code, answer = judge(engine, *launch)
    assert (code, answer["verdict"]) == (3, "not_judged")
    assert "local folder" in answer["diagnosis"]["remedy"]
    assert judge(engine, *launch, options=["--allow", "not-judged"])[0] == 0
    assert check(engine, "gs://bucket/rose")[1]["verdict"] == "not_judged"


@pytest.mark.parametrize(
    ("text", "mode", "cause", "words"),
    [
        (PYTHON + PARSES, 0o644, "environment", "not executable"),
        ("#!/moved/bin/python\n" + PARSES, 0o755, "missing_file", "/moved/bin/python"),
        ("#!/usr/bin/env python2.1\n" + PARSES, 0o755, "missing_file", "not on PATH"),
        (PYTHON.replace("\n", "\r\n") + PARSES, 0o755, "invalid_binary", "Windows"),
        ("", 0o755, "invalid_binary", "empty"),
        (PYTHON + "import orchid_cli", 0o755, "missing_module", "orchid_cli"),
        (PYTHON + "def main(:", 0o755, "python_error", "SyntaxError"),
        (PYTHON + "raise SystemExit(7)", 0o755, "python_error", "exits with 7"),
        (
            PYTHON + "import importlib.metadata as m\nm.version('orchid')",
            0o755,
            "missing_module",
            "no metadata of the package orchid",
        ),
    ],
)
def test_a_program_that_does_not_start_is_refused(engine, text, mode, cause, words):
    launch = (script(engine, text.encode(), mode), "serve", "rose")
    really = engine.run("sh", "-c", " ".join(launch))
    assert really.returncode != 0 or not text
    answer = judge(engine, *launch)[1]
    assert (answer["verdict"], answer["diagnosis"]["cause"]) == ("refused", cause)
    assert words in answer["diagnosis"]["summary"]


def test_the_cache_follows_the_program_and_a_model_alone_has_none(engine):
    launch = (script(engine, PYTHON + PARSES), "serve", "rose")
    assert judge(engine, *launch)[0] == 0
    script(engine, PYTHON + "raise SystemExit(1)")
    assert judge(engine, *launch)[1]["verdict"] == "refused"
    assert check(engine, "rose", "--shm-size", "1GiB")[0] == 0


@pytest.mark.parametrize("code", ["pass", "import os\nos.execv('/bin/true', ['true'])"])
def test_a_program_that_cannot_be_followed_is_not_judged(engine, code):
    answer = judge(engine, script(engine, PYTHON + code), "serve", "rose")[1]
    assert answer["verdict"] == "not_judged"


def test_a_module_is_sought_in_the_working_folder_as_python_does(engine):
    launch = ("-m", "orchid_server", "rose")
    assert judge(engine, sys.executable, *launch)[1]["verdict"] == "refused"
    engine.write("orchid_server.py", PARSES)
    assert judge(engine, sys.executable, *launch)[0] == 0
    assert judge(engine, sys.executable, "-I", *launch)[1]["verdict"] == "refused"


def test_dev_shm_is_measured_at_each_verdict(engine):
    def with_shm(size, *options):
        mount = f'mount -t tmpfs -o size={size} none /dev/shm && exec "$@"'
        namespace = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
        finished = engine.run(*namespace, ARCHREG, "check", "--json", "rose", *options)
        return json.loads(finished.stdout or pytest.skip("needs a mount namespace"))

    assert rehearsal_of(with_shm("256m"))["memory"]["shared_memory_bytes"] == 240 << 20
    answer = with_shm("64m")
    assert (answer["verdict"], answer["diagnosis"]["cause"]) == ("refused", "too_large")
    assert answer["diagnosis"]["evidence"]["shortage"] == "shared_memory"
    assert answer["diagnosis"]["evidence"]["budget_bytes"] == 64 << 20
    assert with_shm("64m", "--device", "L4", "--memory-budget", "9GiB")["verdict"] == "refused"
    assert with_shm("64m", "--shm-size", "1GiB")["verdict"] == "starts"
    assert with_shm("256m", "--shm-size", "64MiB")["verdict"] == "refused"
