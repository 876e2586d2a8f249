"""Quick forms by default; ARCHREG_TEST_KILLS and ARCHREG_TEST_SOAK_SECONDS make them long."""

import contextlib
import errno
import json
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import ARCHREG, BUILD, EXAMPLE, eventually, on_load, program
from rose_models import check, model

KILLS = int(os.environ.get("ARCHREG_TEST_KILLS", 45))
SOAK_SECONDS = float(os.environ.get("ARCHREG_TEST_SOAK_SECONDS", 6))
IS_SANITIZED = BUILD.name.endswith("san")


def processes_in(folder):
    """By id, with their names. All that a sandbox starts has it as the working folder."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(entry / "cwd") == str(folder):
                found[int(entry.name)] = (entry / "comm").read_text().strip()
    return found


def variants(box, codes):
    return [box.plugin("libexample", code=on_load(code)).read_bytes() for code in codes]


def replace_plugin(box, content):
    box.write("staged/next", content).rename(box.root / "plugins/libexample.so")


def test_kills_at_random_moments_leave_no_wrong_answer_and_no_orphan(example):
    chance = random.Random(7)
    builds = dict(
        zip(["supported", "failed"], variants(example, ["usleep(4000);", "usleep(4000); abort();"]))
    )
    for turn in range(KILLS):
        status = chance.choice(list(builds))
        replace_plugin(example, builds[status] + turn.to_bytes(4, "big"))
        victim = ("cli", "supervisor", "daemon")[turn % 3]
        words = ["serve", "--socket", "s"] if victim == "daemon" else ["query", EXAMPLE, "--json"]
        process = subprocess.Popen(
            [ARCHREG, *words, *example.options],
            cwd=example.root,
            env=example.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        supervisors = []
        while victim == "supervisor" and not supervisors and process.poll() is None:
            supervisors = [
                pid for pid, name in processes_in(example.root).items() if "supervi" in name
            ]
        time.sleep(chance.uniform(0, 0.008 if supervisors else 0.04))
        for pid in supervisors:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if victim != "supervisor":
            process.kill()
        printed = process.communicate()[0]
        if victim == "supervisor":
            assert json.loads(printed)["status"] == status, turn
        eventually(lambda: not processes_in(example.root))
        answer = example.json("query", EXAMPLE)
        assert (answer["status"], (answer["diagnosis"] or {"cause": "crash"})["cause"]) == (
            status,
            "crash",
        ), turn


def test_kills_in_fetches_and_rehearsals_leave_no_wrong_answer_and_no_file(orchid, hub):
    chance = random.Random(11)
    hub.add("org/rose", orchid.root / "rose")
    longest = 0.0
    # The leak checker waits for ever if its own helper process is the victim.
    environment = orchid.environment | {"LSAN_OPTIONS": "detect_leaks=0"}
    for turn in range(KILLS):
        wanted, config = chance.choice([(0, {}), (1, {"activation": "thorn"})])
        model(orchid, bytes=turn + 1, **config)
        name = chance.choice(["rose", "hf://org/rose"])
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            [ARCHREG, "check", name], cwd=orchid.root, env=environment, **quiet
        )
        time.sleep(chance.uniform(0, longest))
        victims = sorted(processes_in(orchid.root)) or [process.pid]
        with contextlib.suppress(ProcessLookupError):
            os.kill(chance.choice(victims), signal.SIGKILL)
        # What was cut short may give no answer, but never the opposite one.
        assert process.wait() != 1 - wanted, turn
        eventually(lambda: not processes_in(orchid.root))
        start = time.monotonic()
        code, answer = check(orchid, name)
        longest = max(0.9 * longest, time.monotonic() - start)
        # A worker's death is remembered for five seconds, as what it was.
        assert code == wanted or answer["diagnosis"]["cause"] == "killed", (turn, answer)
    for folder in (orchid.root / "tmp").iterdir():
        if not list(folder.iterdir()):
            os.utime(folder, (0, 0))  # An empty one is spared for a minute.
    assert check(orchid, model(orchid, "last"))[0] == 0
    assert not list((orchid.root / "tmp").iterdir())
    for path in (orchid.root / "cache").iterdir():
        os.utime(path, (0, 0))
    orchid.text("cache", "prune")
    assert {path.suffix for path in (orchid.root / "cache").iterdir()} <= {"", ".entry", ".fetch"}


def test_a_full_disk_is_named_and_is_never_a_verdict(orchid, hub):
    hub.add("org/rose", orchid.root / model(orchid))
    fill = 'mount -t tmpfs -o size=4k full "$0" && echo > "$0/filler" && exec "$@"'
    namespace = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", fill]
    (orchid.root / "cache").mkdir()
    if orchid.run(*namespace, "tmp", "true").returncode != 0:
        pytest.skip("needs namespaces")
    for folder, words, code in [
        ("tmp", ["rose"], 3),
        ("tmp", ["hf://org/rose"], 4),
        ("cache", ["hf://org/rose"], 0),
        ("cache", ["rose", "--save-skeleton", "cache/saved"], 4),
        ("cache", ["rose", "--junit", "cache/report"], 4),
    ]:
        finished = orchid.run(*namespace, folder, ARCHREG, "check", "--refresh", *words)
        told = finished.stdout + finished.stderr
        assert finished.returncode == code and "No space left" in told, told


def test_exhausted_resources_end_a_large_config_with_an_error(example):
    labels = {f"k{number}": number for number in range(800_000)}
    example.write("config.json", json.dumps({"architectures": [EXAMPLE], "label2id": labels}))
    limited = ["sh", "-c", 'ulimit -v 60000; exec "$@"', "sh"]
    finished = example.run(*limited, ARCHREG, "check", "config.json", "--json", *example.options)
    assert (finished.returncode, json.loads(finished.stdout)["error"]) == (4, "out of memory")


@pytest.mark.parametrize(
    "kind, values, complaint",
    [
        (resource.RLIMIT_NOFILE, range(5, 26), errno.EMFILE),
        (resource.RLIMIT_NPROC, range(1, 7), errno.EAGAIN),
        (resource.RLIMIT_FSIZE, [0, 100], errno.EFBIG),
    ],
    ids=["descriptors", "processes", "file size"],
)
def test_exhausted_resources_are_never_a_verdict_against_the_plugin(
    example, kind, values, complaint
):
    archreg, user = ARCHREG, None
    if os.geteuid() == 0:  # Root is exempt from the limit on processes.
        user = 54321
        example.run("cmake", "--install", BUILD, "--prefix", "prefix")
        archreg = example.root / "prefix/bin/archreg"
        for folder in example.root.parents[:2]:
            folder.chmod(folder.stat().st_mode | 0o011)
        example.root.chmod(0o777)
    outcomes = []
    for value in values:
        finished = subprocess.run(
            [archreg, "query", EXAMPLE, "--json", "--refresh", *example.options],
            env=example.environment,
            cwd=example.root,
            user=user,
            preexec_fn=lambda value=value: resource.setrlimit(kind, (value, value)),
            capture_output=True,
        )
        assert finished.returncode in (0, 4), (value, finished.stdout, finished.stderr)
        assert example.json("query", EXAMPLE)["status"] == "supported", value
        document = json.loads(finished.stdout)
        outcomes.append(document.get("error") or document["results"][0]["cache"].get("warning"))
        shutil.rmtree(example.root / "cache")
    # The lowest limit must really bite, and be named as the reason.
    assert os.strerror(complaint) in outcomes[0]
    assert kind == resource.RLIMIT_FSIZE or outcomes[-1] is None


@pytest.mark.parametrize("jump", [-(10**8), 10**8])
def test_files_from_another_time_are_still_told_apart(example, jump):
    moment = time.time() + jump
    for status, content in zip(
        ["supported", "failed"], variants(example, ["getpid();", "abort();"])
    ):
        plugin = example.write("plugins/libexample.so", content)
        os.utime(plugin, (moment, moment))
        answers = [example.json("query", EXAMPLE) for _ in range(2)]
        assert [(each["status"], each["results"][0]["cache"]["hit"]) for each in answers] == [
            (status, False),
            (status, True),
        ]


def test_a_soak_leaves_the_daemon_live_and_no_larger(example):
    builds = variants(example, ["", "abort();", "pause();"])
    end = time.monotonic() + SOAK_SECONDS
    faults = []

    def repeat(action, seed):
        chance = random.Random(seed)
        try:
            while time.monotonic() < end:
                action(chance)
        except Exception as error:
            faults.append(error)

    with example.daemon("--timeout", "0.3", "--experiment-budget", "0") as daemon:

        def ask(chance):
            names = [f"/v1/architectures/{name}" for name in (EXAMPLE, chance.random())]
            assert daemon.request(chance.choice([*names, "/", "/metrics"])).status in (200, 503)
            time.sleep(0.002)

        def dawdle_and_drop(chance):
            with socket.create_connection(("127.0.0.1", daemon.port)) as client:
                client.sendall(b"GET /v1/architectures HTTP/1.1\r\n\r\n"[: chance.randrange(40)])
                time.sleep(chance.uniform(0, 0.05))

        def change(chance):
            content = chance.choice(builds)
            replace_plugin(example, content[: chance.choice([None, None, 5000])])
            if chance.random() < 0.1:
                daemon.process.send_signal(signal.SIGHUP)
            time.sleep(0.4)

        threads = [
            threading.Thread(target=repeat, args=(action, seed))
            for seed, action in enumerate([ask, ask, dawdle_and_drop, change])
        ]
        for thread in threads:
            thread.start()
        samples = []
        while time.monotonic() < end:
            assert daemon.request("/livez").status == 200
            samples.append(
                [
                    daemon.metric(name)
                    for name in ("process_resident_memory_bytes", "process_open_fds")
                ]
            )
            time.sleep(0.1)
        for thread in threads:
            thread.join()
        replace_plugin(example, builds[0])
        eventually(lambda: daemon.answer(EXAMPLE)["status"] == "supported")
        eventually(lambda: daemon.metric("process_open_fds") <= 16)
    quarter = len(samples) // 4
    early, late = (
        max(each[0] for each in part) / 2**20
        for part in (samples[: 2 * quarter], samples[-quarter:])
    )
    print(
        f"{len(samples)} probes; {early:.1f} MiB, then {late:.1f} MiB; "
        f"up to {max(each[1] for each in samples):.0f} descriptors"
    )
    assert not faults and (IS_SANITIZED or late < early + 4)
