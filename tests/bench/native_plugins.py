"""The CLI and the daemon on native plugins."""

from __future__ import annotations

import os
import re
import socket
import statistics
import urllib.request
from pathlib import Path

from measure import (
    ARCHREG,
    SOURCE,
    Command,
    background,
    compare,
    daemon,
    make_plugins,
    medians,
    milliseconds,
    output,
    peak_mebibytes,
    report,
    report_daemon,
    round_trips,
    seconds,
)

NAME = "Model00042"


def native() -> None:
    options = make_plugins(100)
    os.environ["GST_REGISTRY"] = "gstreamer-registry"
    exists = ["gst-inspect-1.0", "--exists", "videoconvert"]
    gstreamer_count = int(re.findall(r"(\d+) plugins", output(["gst-inspect-1.0"]))[-1])
    query: Command = [ARCHREG, "query", NAME, *options]
    ours, theirs = medians([query, exists], 300)
    compare("Warm query, 100 plugins", ours, f"GStreamer ({gstreamer_count} plugins)", theirs)

    output(["cc", "-O2", "-o", "bare_loader", SOURCE / "tests/bench/bare_loader.c"])
    scan: Command = [*query, "--refresh"]
    bare: Command = ["./bare_loader", *Path(options[1]).resolve().iterdir()]
    cold_gstreamer = ["sh", "-c", 'rm gstreamer-registry; exec "$@"', "sh", *exists]
    parallel, serial, floor, theirs = medians(
        [scan, [*scan, "--jobs", "1"], bare, cold_gstreamer], 15
    )
    compare("Cold scan, for each plugin", parallel / 100, "spawn and dlopen", floor / 100)
    compare("  with --jobs 1", serial / 100, "spawn and dlopen", floor / 100)
    compare("  beside GStreamer", parallel / 100, "GStreamer", theirs / gstreamer_count)


def _rate(url: str) -> float:
    printed = output(["wrk", "--threads", "1", "--connections", "16", "--duration", "4s", url])
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise RuntimeError(printed)
    return float(re.findall(r"Requests/sec: +([\d.]+)", printed)[0])


def daemon_speed() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with daemon(make_plugins(100)) as (_, url):
        target = f"{url}/v1/architectures/{NAME}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(target) as reply:
            body = "x" * len(reply.read())
        Path("nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
            "http { access_log off; keepalive_requests 100000000;"
            f"server {{ listen 127.0.0.1:{port}; return 200 {body}; }} }}"
        )
        with background(["/usr/sbin/nginx", "-p", Path.cwd(), "-c", "nginx.conf"]):
            rounds = [(_rate(target), _rate(f"http://127.0.0.1:{port}/")) for _ in range(5)]
        ours, theirs = map(statistics.median, zip(*rounds))
        report(
            "Answers a second over HTTP",
            f"{ours:.0f}; nginx {theirs:.0f}: {ours / theirs:.2f}x its rate",
        )
        call, bare = round_trips(NAME)
        compare("Library call through the daemon", call, "bare round trip", bare)


def scale() -> None:
    for count in (100, 1000, 10000):
        options = make_plugins(count)
        query: Command = [ARCHREG, "query", NAME, *options]
        cold, warm = seconds(query), medians([query], 9)[0]
        report(
            f"{count} plugins: cold scan, warm query, its memory",
            f"{milliseconds(cold)}, {milliseconds(warm)}, {peak_mebibytes(query):.0f} MiB",
        )
        with daemon(options) as (pid, _):
            report_daemon(pid, NAME)
