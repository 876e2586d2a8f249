"""`archreg explain` as a command. tests/diagnosis/log_test.cpp has what it makes of each log."""

import gzip
import json
import sys

import pytest
from harness import ARCHREG

SECRET = "madeUp5Tq8Wn2Xc7Jv4Hb9Lm"
PROGRESS = "(EngineCore pid=7) INFO 01-02 03:04:09 [loggers.py:9] Running: 0 reqs\n"
FAILURE = """
Traceback (most recent call last):
  File "/opt/venv/lib/python3.12/site-packages/vllm/main.py", line 10, in <module>
    step()
torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 896.00 MiB.
"""


@pytest.mark.parametrize(
    ("log", "expected"), [(FAILURE, (3, "failed")), (PROGRESS, (0, "succeeded"))]
)
def test_the_exit_code_and_the_status_follow_the_diagnosis(box, log, expected):
    finished = box.text("explain", box.write("log", log), "--json")
    report = json.loads(finished.stdout)
    assert (finished.returncode, report["status"]) == expected
    assert bool(report["diagnosis"]) == (log == FAILURE)


@pytest.mark.parametrize(
    "words", [["explain", "--json", f"--api-key={SECRET}"], ["run", "--", f"HF_TOKEN={SECRET}"]]
)
def test_masks_secrets_that_a_usage_error_would_show(box, words):
    finished = box.run(ARCHREG, *words)
    assert "[masked]" in finished.stderr and SECRET not in finished.stdout + finished.stderr


def test_reads_stdin_and_shows_control_characters_as_text(box):
    finished = box.run(ARCHREG, "explain", "-", stdin="error: \x07bad\x9b\n")
    assert finished.returncode == 3
    assert "bad" in finished.stdout and "\x07" not in finished.stdout
    assert box.run(ARCHREG, "explain", stdin="fine\n").stdout == "The log shows no failure.\n"


def test_refuses_what_is_no_readable_text(box):
    box.write("log.gz", gzip.compress(b"error: x\n"))
    box.write("wide", "error: x\n".encode("utf-16"))
    for name, words in [
        ("log.gz", "compressed"),
        ("wide", "UTF-16"),
        (".", "directory"),
        ("no", "No such"),
    ]:
        finished = box.text("explain", name)
        assert (finished.returncode, words in finished.stderr) == (2, True), finished.stderr


@pytest.mark.parametrize("noise", [PROGRESS, "x" * 100, "Loading:  50%|#####     | 1/2\r"])
def test_memory_does_not_grow_with_the_log(box, noise):
    def peak(repeats):
        box.write("log", (noise * 9 + FAILURE + noise * (repeats // len(noise))).encode())
        measure = (
            "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        )
        output = box.run(sys.executable, "-c", measure, ARCHREG, "explain", "log").stdout
        assert "out_of_memory" in output
        return int(output.split()[-1])

    assert peak(40 << 20) < peak(1 << 20) + (8 << 10)
