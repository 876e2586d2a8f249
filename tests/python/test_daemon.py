"""Reloading, systemd, metrics and profiles."""

import json
import signal
import socket
import sys

import pytest
from harness import ARCHREG, EXAMPLE, eventually, on_load, program

WAITS = on_load('while (access(getenv("GO"), F_OK)) usleep(1000);')


def hang_up(daemon, outcome):
    name = f'archreg_reloads_total{{outcome="{outcome}"}}'
    before = daemon.metric(name)
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.metric(name) == before + 1)


def test_sighup_takes_good_settings_and_keeps_the_old_for_bad(box):
    box.plugin("libexample")
    (box.root / "plugins").rename(box.root / "first")
    box.plugin("libnew", "New")
    settings = box.write("config.yaml", "plugin_dirs: [first]")
    with box.daemon("--config", settings) as daemon:
        assert daemon.answer("New")["status"] == "unsupported"
        for bad in ("plugin_dir: [plugins]", "plugin_dirs: [absent]", "token_file: absent", "["):
            settings.write_text(bad)
            hang_up(daemon, "refused")
            assert daemon.answer(EXAMPLE)["status"] == "supported"
        assert "plugin_dirs" in daemon.log.read_text()

        box.write("token", "secret\n")
        settings.write_text("plugin_dirs: [plugins]\ntoken_file: token")
        hang_up(daemon, "accepted")
        assert [daemon.answer(name)["status"] for name in ("New", EXAMPLE)] == [
            "supported",
            "unsupported",
        ]
        assert daemon.request("/v1/rescan", "POST", Authorization="Bearer secret").status == 202


def test_readiness_holds_while_new_settings_are_worked_through(example):
    go = example.root / "go"
    with example.daemon("--require-architecture", EXAMPLE, GO=go) as daemon:
        eventually(daemon.is_ready)
        example.plugin("libslow", "Slow", WAITS)
        for _ in range(3):
            hang_up(daemon, "accepted")
            assert daemon.is_ready() and daemon.answer(EXAMPLE)["status"] == "supported"
        go.touch()
        assert daemon.answer("Slow")["status"] == "supported"


@pytest.mark.parametrize("prefix", ["", "@"])
def test_systemd_hears_of_readiness_life_and_stopping(box, prefix):
    box.use_example(WAITS)
    box.plugin("libnosy", "Nosy", on_load('if (getenv("NOTIFY_SOCKET")) abort();'))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        address = f"{prefix}{box.root}/notify"
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(30)

        def until(wanted):
            heard = []
            while wanted not in heard:
                heard += manager.recv(4096).decode().split("\n")
            return heard

        with box.daemon(
            NOTIFY_SOCKET=address, WATCHDOG_USEC="400000", GO=box.root / "go"
        ) as daemon:
            heard = until("WATCHDOG=1") + until("WATCHDOG=1")
            assert "READY=1" not in heard and "EXTEND_TIMEOUT_USEC=60000000" in heard
            box.write("go")
            assert "STATUS=ready" in until("READY=1")
            assert daemon.answer("Nosy")["status"] == "supported"
        until("STOPPING=1")


def test_metrics_count_truly_and_no_name_becomes_a_label(example):
    example.plugin('lib"\udcff', "Hostile", on_load("abort();"))
    with example.daemon("--require-architecture", "Hostile") as daemon:
        daemon.settled("/v1/architectures")
        for index in range(20):
            daemon.request(f"/v1/architectures/Hostile{index}")
            daemon.request(f"/Hostile{index}")
        for name, value in {
            "archreg_ready": 0,
            'archreg_plugins{status="failed"}': 1,
            'archreg_architectures{status="supported"}': 1,
            'archreg_failures{cause="crash"}': 1,
            "archreg_inspection_duration_seconds_count": 2,
            'archreg_http_requests_total{route="/v1/architectures/{name}",code="200"}': 20,
            'archreg_http_requests_total{route="other",code="404"}': 20,
        }.items():
            assert daemon.metric(name) == value, name
        text = daemon.request("/metrics").body.decode("ascii")
    assert "Hostile" not in text
    checked = example.run(program("promtool"), "check", "metrics", stdin=text)
    assert (checked.returncode, checked.stderr) == (0, "")


def spans(trace):
    return {(event["cat"], event["name"]) for event in trace["traceEvents"]}


EXPECTED_SPANS = {("hashing", "md5"), ("cache", "find"), ("cache", "store")} | {
    ("worker", phase) for phase in ("start", "load", "describe", "exit")
}


def test_a_trace_in_process_is_valid_whatever_the_names(example):
    example.plugin('lib"\\\udcff\x1b', "Other")
    assert example.text("query", EXAMPLE, "--trace", "trace.json").returncode == 0
    assert spans(json.loads((example.root / "trace.json").read_text("ascii"))) >= EXPECTED_SPANS
    assert example.text("list", "--trace", "absent/trace.json").returncode == 2


def test_a_profile_starts_and_stops_at_once_and_shows_what_hangs(example):
    with example.daemon(GO=example.root / "go") as daemon:
        eventually(daemon.is_ready)
        assert daemon.control("/v1/profile/stop").status == 409
        assert [daemon.control("/v1/profile/start").status for _ in range(2)] == [200, 409]
        example.plugin("libnew", "New")
        example.plugin("libslow", "Slow", WAITS)
        eventually(lambda: b'"phase":"load"' in daemon.request("/v1/architectures/Slow").body)
        assert daemon.answer("New")["status"] == "supported"
        trace = json.loads(daemon.control("/v1/profile/stop").body)
    assert spans(trace) >= EXPECTED_SPANS
    unfinished = [event for event in trace["traceEvents"] if not event["args"]["finished"]]
    assert ("load", "libslow") in [
        (event["name"], event["args"]["subject"]) for event in unfinished
    ]


def test_a_stalled_daemon_is_named(example):
    with example.daemon() as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        finished = example.run(ARCHREG, "query", EXAMPLE, "--server", daemon.server)
        daemon.process.send_signal(signal.SIGCONT)
    assert finished.returncode == 4 and "stalled" in finished.stderr


def test_waits_for_a_socket_that_only_a_dead_daemons_child_holds(example):
    leave_child = """
        import os, socket
        listener = socket.create_server("s", family=socket.AF_UNIX)
        listener.settimeout(30)
        if os.fork() == 0: os.closerange(0, 3), listener.accept()
        """
    example.run(sys.executable, example.write("leave.py", leave_child))
    with example.daemon() as daemon:
        assert daemon.control("/v1/profile/stop").status == 409
