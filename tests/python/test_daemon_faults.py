"""The daemon keeps answering, and stays true, while its surroundings misbehave."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import ARCHREG, BUILD, EXAMPLE, eventually, on_load, program

LLAMA = "LlamaForCausalLM"
WAIT_FOR_GO = on_load('while (access("go", F_OK)) usleep(1000);')


def test_a_log_that_nobody_reads_stops_nothing_and_is_delivered_later(example):
    command = [ARCHREG, "serve", "--socket", "s", "--json", *example.options]
    options = {"cwd": example.root, "env": example.environment, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **options) as process:
        try:
            fcntl.fcntl(process.stderr, fcntl.F_SETPIPE_SZ, 4096)
            for _ in range(50):
                eventually(lambda: example.run(ARCHREG, "health", "--socket", "s").returncode == 0)
                process.send_signal(signal.SIGHUP)
        finally:
            process.terminate()
        events = [json.loads(line)["event"] for line in process.stderr]
    assert events.count("reloaded the settings") > 40 and "stopping" in events


def test_a_probe_overtakes_a_large_config(example):
    count = 50_000 if BUILD.name.endswith("san") else 700_000  # A sanitizer parses slowly.
    labels = {f"k{number}": number for number in range(count)}
    body = json.dumps({"architectures": [EXAMPLE], "label2id": labels})
    with example.daemon() as daemon, ThreadPoolExecutor() as pool:
        eventually(daemon.is_ready)
        connection = daemon.connect()
        connection.request("POST", "/v1/check", body)
        reply, probes = pool.submit(lambda: json.load(connection.getresponse())), 0
        while not reply.done():
            probes += daemon.request("/livez").status == 200
        assert reply.result()["status"] == "supported" and probes > 20
        assert daemon.settled("/v1/check", "POST", body[:-1])["status"] == "failed"


def test_cached_and_required_answers_do_not_queue_behind_hangs(example):
    assert example.json("query", EXAMPLE)["status"] == "supported"
    hanging = example.plugin("a", "Hanging", WAIT_FOR_GO).read_bytes()
    for number in range(24):
        example.write(f"plugins/a{number}.so", hanging)
    example.plugin("z", "Required")
    with example.daemon("--jobs", "1", "--require-architecture", "Required") as daemon:
        assert {daemon.answer(name)["status"] for name in (EXAMPLE, "Required")} == {"supported"}


def test_an_engine_is_asked_about_what_is_required_first(mini):
    mini.model("aaa", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)")
    with mini.daemon("--require-architecture", LLAMA) as daemon:
        assert daemon.answer(LLAMA)["status"] == "supported"
        for target in ("/v1/architectures", "/v1/architectures/AaaForCausalLM", "/readyz"):
            assert daemon.request(target).status == 503
        mini.write("go")
        assert len(daemon.settled("/v1/architectures")["architectures"]) == 3


def test_temporary_files_do_not_keep_an_engine_importing_or_hide_an_edit(mini):
    folder, stop = mini.write("project/app.py").parent, threading.Event()

    def churn():
        while not stop.wait(0.01):
            mini.write(folder / "draft.tmp").unlink()

    def imports():
        return (mini.root / "imports").read_text().count("\n")

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        pool.submit(churn)
        stack.callback(stop.set)
        with mini.daemon(PYTHONPATH=str(folder)) as daemon:
            eventually(daemon.is_ready)
            time.sleep(6)
            assert imports() <= 5
            assert daemon.answer("LlamaForRewardModel")["status"] == "supported"
            mini.model("llama", "import absent")
            eventually(lambda: daemon.answer(LLAMA)["status"] == "failed")


def test_a_rescan_during_an_inspection_is_not_lost(mini):
    mini.model("aaa", "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)")
    with mini.daemon() as daemon:
        eventually((mini.root / "imports").exists)
        assert daemon.control("/v1/rescan").status == 202
        time.sleep(0.5)
        mini.write("go")
        eventually(lambda: (mini.root / "imports").read_text().count("\n") == 2)


def test_an_edit_to_a_file_that_is_mounted_on_its_own_is_seen(mini):
    mini.model("llama", "import helper")
    folder = mini.write("project/helper.py").parent
    mini.write("elsewhere/helper.py")
    mount = 'mount --bind elsewhere/helper.py project/helper.py && exec "$@"'
    namespace = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if mini.run(*namespace, "true").returncode != 0:
        pytest.skip("needs namespaces")
    with mini.daemon(
        inside=namespace, PYTHONPATH=str(folder), PYTHONDONTWRITEBYTECODE="1"
    ) as daemon:
        assert daemon.answer(LLAMA)["status"] == "supported"
        eventually(lambda: watches(daemon) > 0)
        mini.write("elsewhere/helper.py", "import absent")
        eventually(lambda: daemon.answer(LLAMA)["status"] == "failed")


def watches(daemon):
    count = 0
    for each in Path(f"/proc/{daemon.process.pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            count += each.read_text().count("inotify wd:")
    return count


def edit_behind_a_link(box):
    box.write("first/helper.py", "import absent")


def swap_a_link(box):
    box.write("second/helper.py", "import absent")
    (box.root / "next").symlink_to("second")
    (box.root / "next").rename(box.root / "current")


def swap_a_folder(box):
    (box.root / "first").rename(box.root / "old")
    box.write("first/helper.py", "import absent")


def shadow_it(box):
    box.write("later/sub/helper.py", "import absent")


@pytest.mark.parametrize("change", [edit_behind_a_link, swap_a_link, swap_a_folder, shadow_it])
def test_a_watched_engine_notices_each_way_to_change_it(mini, change):
    mini.write("first/helper.py")
    (mini.root / "current").symlink_to("first")
    (mini.site / "helper.py").symlink_to(mini.root / "current/helper.py")
    mini.model("llama", "import helper")
    with mini.daemon(PYTHONPATH=str(mini.root / "later/sub")) as daemon:
        assert daemon.answer(LLAMA)["status"] == "supported"
        eventually(lambda: watches(daemon) > 5)
        time.sleep(1.1)  # The look that sets the watches still reads the files itself.
        change(mini)
        eventually(lambda: daemon.answer(LLAMA)["status"] == "failed", 20)


def test_whoever_may_write_a_cache_can_take_its_lock(example):
    folder = example.root / "cache"
    folder.mkdir()
    folder.chmod(0o770)
    example.run("sh", "-c", 'umask 077; exec "$@"', "sh", ARCHREG, "list", *example.options)
    assert os.stat(folder / "lock").st_mode & 0o777 == 0o660
