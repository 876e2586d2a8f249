"""Timing, and the scratch folder that each benchmark works in."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Union

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ARCHREG_BUILD_DIR", SOURCE / "build/release"))
ARCHREG = BUILD / "bin/archreg"
ENGINES = Path(os.environ.get("ARCHREG_ENGINES_DIR", Path.home() / ".cache/archreg-engines"))

Command = Sequence[Union[str, Path]]


def report(work: str, figure: str) -> None:
    print(f"{work:<58}{figure}", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def compare(work: str, ours: float, peer: str, theirs: float) -> None:
    ratio = (
        f"{theirs / ours:.0f}x faster" if theirs > 10 * ours else f"{ours / theirs:.2f}x its time"
    )
    report(work, f"{milliseconds(ours)}; {peer} {milliseconds(theirs)}: {ratio}")


def output(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def seconds(command: Command, must_succeed: bool = True) -> float:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    subprocess.run(command, check=must_succeed, stdout=quiet, stderr=quiet)
    return time.perf_counter() - start


def medians(commands: Sequence[Command], runs: int) -> list[float]:
    """The commands take turns, so that a busy moment slows them alike."""
    rounds = [[seconds(command) for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds)]


def peak_mebibytes(command: Command) -> float:
    """Of its largest process."""
    seconds(["/usr/bin/time", "-f", "%M", "-o", "peak", *command])
    return int(Path("peak").read_text()) / 1024


def mebibytes(pid: int, field: str = "Rss") -> float:
    found = re.search(rf"^{field}: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
    return int(found[1]) / 1024 if found else 0


def idle_percent(pid: int) -> float:
    def used() -> int:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)

    before = used()
    time.sleep(15)
    return (used() - before) / 15e9 * 100


def make_plugins(count: int) -> list[str]:
    """Copies of the example, each with a name of its own. Returns the options that name them."""
    folder = Path(f"plugins-{count}")
    folder.mkdir()
    flags = ["-O2", "-shared", "-fPIC", '-DEXAMPLE_ARCHITECTURE="Model00000"']
    source = [f"{SOURCE}/plugins/example/example.c", f"-I{SOURCE}/plugins/include"]
    output(["cc", *flags, "-o", "example", *source])
    template = Path("example").read_bytes()
    for index in range(count):
        (folder / f"{index}.so").write_bytes(template.replace(b"Model00000", b"Model%05d" % index))
    time.sleep(0.1)  # Files younger than the clock's tick are compared by content.
    shutil.rmtree("cache", ignore_errors=True)
    return ["--plugin-dir", str(folder)]


@contextlib.contextmanager
def background(command: Command) -> Iterator[int]:
    with Path("log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


@contextlib.contextmanager
def daemon(options: Command) -> Iterator[tuple[int, str]]:
    """Its process id and URL, once it is ready. Its socket is ./socket."""
    with background(
        [ARCHREG, "serve", "--listen", "127.0.0.1:0", "--socket", "socket", *options]
    ) as pid:
        probe: Command = [ARCHREG, "health", "--socket", "socket"]
        deadline = time.monotonic() + 900
        while subprocess.run(probe, stdout=subprocess.DEVNULL).returncode != 0:
            if time.monotonic() > deadline:
                raise RuntimeError(Path("log").read_text())
            time.sleep(0.1)
        yield pid, re.findall(r"http://127.0.0.1:\d+", Path("log").read_text())[0]


def round_trips(name: str) -> tuple[float, float]:
    """A library call through the daemon at ./socket, and a bare round trip."""
    library = [
        f"-I{SOURCE}/client/include",
        f"-L{BUILD}/lib",
        "-larchreg",
        f"-Wl,-rpath,{BUILD}/lib",
    ]
    output(["cc", "-O2", "-o", "round_trips", SOURCE / "tests/bench/round_trips.c", *library])
    runs = [output(["./round_trips", '{"server": "unix:socket"}', name]).split() for _ in range(5)]
    ours, bare = (statistics.median(map(float, times)) for times in zip(*runs))
    return ours, bare


def report_daemon(pid: int, name: str) -> None:
    call = milliseconds(round_trips(name)[0])
    report(
        "  daemon: library call, memory, idle CPU",
        f"{call}, {mebibytes(pid):.0f} MiB, {idle_percent(pid):.2f}%",
    )
