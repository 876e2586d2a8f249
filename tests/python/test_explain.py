"""`archreg explain` on logs as people have them."""

import gzip
import json
import random
import sys

import pytest
from gpu_logs import CORE, FIRST, LOGS, OUT_OF_MEMORY, SITE, launch, logged, traceback
from harness import ARCHREG

TIME = "2026-01-02T03:04:05.123456789Z"
SECRET = "madeUp5Tq8Wn2Xc7Jv4Hb9Lm"
READY = "(APIServer pid=1) INFO:     Application startup complete."
PROGRESS = "(EngineCore pid=7) INFO 01-02 03:04:09 [loggers.py:9] Running: 0 reqs"
WRAPPERS = {
    "plain": "{}",
    "timestamps": TIME + " {}",
    "cri": TIME + " stderr F {}",
    "kubectl": "[pod/llm-7d9/server] " + TIME + " {}",
    "compose": "llm-1  | {}",
    "journal": "Jan  2 03:04:05 gpu-7 vllm[812]: {}",
    "journal_iso": "2026-01-02T03:04:05+0000 gpu-7 vllm[812]: {}",
    "srun": " 0: {}",
    "mpirun": "[1,0]<stderr>:{}",
    "coloured": "\x1b[1;31m{}\x1b[0m",
    "crlf": "{}\r",
    "docker_file": lambda line: json.dumps({"log": line + "\n", "stream": "stderr", "time": TIME}),
}


def explain(box, lines):
    box.write("log", "\n".join(lines).encode(errors="surrogateescape"))
    finished = box.text("explain", "log", "--json")
    report = json.loads(finished.stdout)
    expected = (3, "failed") if report["diagnosis"] else (0, "succeeded")
    assert (finished.returncode, report["status"]) == expected
    return report["diagnosis"]


def cause(box, lines):
    return (explain(box, lines) or {}).get("cause")


@pytest.mark.parametrize("name", LOGS)
def test_names_the_first_failure_under_every_prefix(box, name):
    lines, expected, words = LOGS[name]
    plain = explain(box, lines)
    assert (plain["cause"], plain["proven"]) == (expected, False)
    assert words in f"{plain['culprit']} {plain['summary']}"
    for cited in plain["evidence"]["log_lines"]:
        number, _, text = cited.partition(": ")
        assert text.strip() in lines[int(number) - 1]
    for wrapper in WRAPPERS.values():
        wrapped = explain(box, map(wrapper if callable(wrapper) else wrapper.format, lines))
        assert (wrapped["cause"], wrapped["summary"]) == (expected, plain["summary"]), wrapper


@pytest.mark.parametrize("seed", range(20))
def test_interleaving_noise_and_a_cut_start_change_nothing(box, seed):
    chance = random.Random(seed)
    streams = [logged(name, OUT_OF_MEMORY, "torch/a.py", "torch/b.py") for name in (CORE, FIRST)]
    streams.append(["Loading:  50%|\udcff\udcfe | 1/2\rLoading: 100%| 2/2", "", "\0\0"])
    mixed = []
    while streams := [stream for stream in streams if stream]:
        mixed.append(chance.choice(streams).pop(0))
    assert cause(box, launch(*mixed)[chance.randrange(10) :]) == "out_of_memory"


@pytest.mark.parametrize(
    "lines",
    [
        [],
        [PROGRESS, "WARNING 01-02 03:04:02 [gpu.py:9] No module named 'flashinfer', error 3"],
        [*logged(CORE, "ModuleNotFoundError: No module named 'triton'"), READY],
        [*logged(CORE, "ModuleNotFoundError: No module named 'triton'"), *[PROGRESS] * 5],
        [READY, *traceback("ValueError: too long", first="run_asgi"), '"GET / HTTP/1.1" 200 OK'],
        [READY, "INFO:     Shutting down", *traceback("KeyboardInterrupt")],
        [READY, "API server: shutdown triggered", *logged(CORE, "EngineDeadError: see above")],
        [READY, "ConnectionResetError: gone", "Aborted request 7.", '"GET / HTTP/1.1" 200 OK'],
        ["node1: " + line for line in traceback("KeyError: 1", prefix="WARNING 01-02 03:04:05 ")],
        ["Exception ignored in: <function f>", *traceback("TypeError: x", first="__del__")],
        ["warning: failed to mlock 9-byte buffer: Cannot allocate memory", "main: model loaded"],
        ["load: failed to open cache.bin: No such file or directory, continuing"],
        ["tests: 9 passed, 0 failed", "errors=0"],
    ],
)
def test_a_log_with_no_failure_gets_no_cause(box, lines):
    assert explain(box, lines) is None


def test_a_failure_that_was_got_over_is_not_the_cause(box):
    early = logged(CORE, "ModuleNotFoundError: No module named 'triton'")
    assert cause(box, launch(*early, *logged(CORE, OUT_OF_MEMORY))) == "out_of_memory"
    assert cause(box, launch(*early, *[PROGRESS] * 5)) == "unknown"
    assert (
        cause(box, ["Segmentation fault", "error: unrecognized arguments: --x"])
        == "invalid_argument"
    )
    assert cause(box, ["Segmentation fault", "error: something else"]) == "unknown"
    assert cause(box, [*traceback(OUT_OF_MEMORY), "Killed"]) == "out_of_memory"
    assert (
        cause(box, ["cannot open a.cfg: No such file or directory", "Segmentation fault"])
        == "crash"
    )


def test_follows_a_chain_to_what_led_to_the_failure(box):
    inner = traceback("ModuleNotFoundError: No module named 'fast'")
    outer = traceback("ModuleNotFoundError: No module named 'slow'", "other/x.py")
    because = ["", "The above exception was the direct cause of the following exception:", ""]
    during = ["", "During handling of the above exception, another exception occurred:", ""]
    assert explain(box, inner + because + outer)["culprit"] == "fast"
    assert explain(box, inner + during + outer)["culprit"] == "slow"


def test_blames_the_package_that_does_not_fit(box):
    lines = traceback("RuntimeError: operator torchvision::nms does not exist", "torch/library.py")
    lines.insert(4, f'  File "{SITE}/torchvision/_meta.py", line 1, in <module>')
    diagnosis = explain(box, lines)
    assert (diagnosis["cause"], diagnosis["culprit"]) == ("version_conflict", "torchvision")


def test_gives_the_check_line_where_the_output_is_not_enough(box):
    lines = LOGS["bare_assertion"][0]
    assert explain(box, lines)["remedy"].endswith("archreg check -- vllm serve org/big")
    echoed = explain(box, [f"+ vllm serve org/big -tp 2 --api-key {SECRET}", *lines])
    assert echoed["remedy"].endswith("-- vllm serve org/big -tp 2 --api-key [masked]")
    hostile = [lines[0].replace("org/big", "a$(reboot)"), *lines[1:]]
    assert explain(box, hostile)["remedy"].endswith("serve 'a$(reboot)'")


def test_masks_secrets_before_a_long_line_is_cut(box):
    for shift in range(0, 40, 7):
        line = "error: " + "." * shift + f" password={SECRET}" * 100
        assert SECRET[:8] not in json.dumps(explain(box, [line]))


def test_masks_secrets_that_a_culprit_or_a_usage_error_would_show(box):
    line = f"error: https://me:{SECRET}@host/m.gguf: No such file or directory"
    assert SECRET not in json.dumps(explain(box, [line]))
    for words in (
        ["explain", "--json", f"--api-key={SECRET}"],
        ["run", "--", f"HF_TOKEN={SECRET}"],
    ):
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


@pytest.mark.parametrize("noise", [PROGRESS + "\n", "x" * 100, "a\r"])
def test_memory_does_not_grow_with_the_log(box, noise):
    def peak(repeats):
        failure = "\n".join(["", *traceback(OUT_OF_MEMORY), ""])
        box.write("log", (noise * 9 + failure + noise * (repeats // len(noise))).encode())
        measure = (
            "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        )
        output = box.run(sys.executable, "-c", measure, ARCHREG, "explain", "log").stdout
        assert "out_of_memory" in output
        return int(output.split()[-1])

    assert peak(40 << 20) < peak(1 << 20) + (8 << 10)


SGLANG_LOG = """\
[2026-01-02 03:04:05] Ignore import error when loading sglang.srt.models.{module}: {error}
[2026-01-02 03:04:06] Scheduler hit an exception: Traceback (most recent call last):
  File "/env/site-packages/sglang/srt/model_loader/utils.py", line 9, in resolve_transformers_arch
    raise ValueError(
ValueError: Cannot find model module. 'Rose2MoeForCausalLM' is not a registered model

[2026-01-02 03:04:06] Received sigquit from a child process. It usually means the child failed.
"""


@pytest.mark.parametrize(
    ("module", "error", "cause"),
    [
        ("rose2_moe", "No module named 'thorn'", "missing_module"),
        ("rose2_moe", "cannot import name 'a' from 'b'", "python_error"),
        ("rose2", "No module named 'thorn'", "unknown"),
        (None, "", "unknown_architecture"),
    ],
)
def test_a_dropped_module_is_blamed_only_for_its_own_architecture(box, module, error, cause):
    log = SGLANG_LOG.format(module=module, error=error)
    diagnosis = box.json("explain", stdin=log if module else log.partition("\n")[2])["diagnosis"]
    assert diagnosis["cause"] == cause and "Rose2MoeForCausalLM" in diagnosis["summary"]
    assert "sigquit" not in diagnosis["summary"]
