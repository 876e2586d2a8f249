"""Runs each module's inspection in a fork, with its own output, descriptor and deadline."""

from __future__ import annotations

import faulthandler
import os
import select
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .channel import Channel

_HEAD = 4 << 10
_TAIL = 12 << 10


def dump_stacks_before(timeout: float) -> None:
    """Have every thread's Python stack on stderr in time for the deadline."""
    faulthandler.dump_traceback_later(max(timeout * 0.7, timeout - 2), file=2)


@dataclass
class _Fork:
    names: list[str]
    pid: int
    records: int
    errors: int
    alive: int  # A pipe that closes when the fork ends, unless a child of its own holds it.
    started: float
    is_overdue: bool = False


def _memory_file() -> int:
    """conda's and uv's Pythons may be built without os.memfd_create, and /tmp may be read-only."""
    import ctypes  # Only now, so that the engine is imported as it would be without the worker.

    close_on_exec = 1
    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"archreg", close_on_exec)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file


def _excerpt(file: int) -> bytes:
    size = os.fstat(file).st_size
    if size <= _HEAD + _TAIL:
        return os.pread(file, size, 0)
    # Cut between words, since half of a secret would escape masking.
    head = os.pread(file, _HEAD, 0).rpartition(b" ")[0]
    tail = os.pread(file, _TAIL, size - _TAIL).partition(b" ")[2]
    return b"%s\n[%d bytes omitted]\n%s" % (head, size - len(head) - len(tail), tail)


class Forks:
    def __init__(
        self, channel: Channel, timeout: float, work: Callable[[list[str], Channel], None]
    ) -> None:
        self._channel = channel
        self._timeout = timeout
        self._work = work
        self._running: list[_Fork] = []

    def run(self, groups: Iterable[list[str]], jobs: int) -> None:
        waiting = list(groups)
        total = len(waiting)
        waiting.reverse()
        last_word = 0.0
        while waiting or self._running:
            while waiting and len(self._running) < jobs:
                self._running.append(self._start(waiting.pop()))
            select.select([fork.alive for fork in self._running], [], [], 0.05)
            self._running = [fork for fork in self._running if not self._has_ended(fork)]
            # Each fork has its own deadline, so this process's is put off while it waits for them.
            if time.monotonic() - last_word > min(0.25, self._timeout / 4):
                last_word = time.monotonic()
                done = total - len(waiting) - len(self._running)
                self._channel.send("progress", f"describe, {done} of {total} modules")

    def _start(self, names: list[str]) -> _Fork:
        records, errors = _memory_file(), _memory_file()
        alive, held_by_fork = os.pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of threads; a failure is confirmed without a fork.
            pid = os.fork()
        if pid == 0:
            self._be_fork(names, records, errors)
        os.close(held_by_fork)
        return _Fork(names, pid, records, errors, alive, time.monotonic())

    def _be_fork(self, names: list[str], records: int, errors: int) -> None:
        code = 1
        try:
            self._channel.close()
            os.dup2(errors, 1)
            os.dup2(errors, 2)
            dump_stacks_before(self._timeout)
            channel = Channel(records)
            channel.send("phase", "describe")
            self._work(names, channel)
            channel.send("phase", "exit")
            code = 0
        except SystemExit as request:
            code = request.code if isinstance(request.code, int) else 1
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)  # Exit handlers are the parent's to run, once.

    def _has_ended(self, fork: _Fork) -> bool:
        seconds = time.monotonic() - fork.started
        pid, status = os.waitpid(fork.pid, os.WNOHANG)
        if pid == 0:
            if seconds > self._timeout and not fork.is_overdue:
                fork.is_overdue = True
                self._channel.send("overdue", str(fork.pid))  # The supervisor takes its stacks.
            if select.select([fork.alive], [], [], 0)[0]:
                time.sleep(0.001)  # It has closed its files, and is about to be reaped.
            return False
        records = os.pread(fork.records, os.fstat(fork.records).st_size, 0)
        self._channel.send(
            "fork",
            " ".join(fork.names),
            str(fork.pid),
            str(status),
            str(seconds),
            _excerpt(fork.errors),
            records,
        )
        for descriptor in (fork.records, fork.errors, fork.alive):
            os.close(descriptor)
        return True
