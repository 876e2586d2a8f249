"""Answers each group of requests in a fork, with its own output, descriptor and deadline."""

from __future__ import annotations

import faulthandler
import os
import select
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable

from .channel import Channel, record_bytes
from .requests import Rehearse, Request

# The supervisor keeps as much of a worker's output and records.
_OUTPUT_HEAD = 4 << 10
_OUTPUT_TAIL = 12 << 10
_MOST_RECORD_BYTES = 32 << 20


def dump_stacks_before(timeout: float) -> None:
    """Have every thread's Python stack on stderr in time for the deadline."""
    faulthandler.dump_traceback_later(max(timeout * 0.7, timeout - 2), file=2)


class _Pipe:
    """The parent's end of a pipe, of which only the first and the last bytes are kept."""

    def __init__(self, head_size: int, tail_size: int) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.is_open = True
        self.head = bytearray()
        self._tail = b""
        self._head_size, self._tail_size = head_size, tail_size
        self._total = 0

    def drain(self) -> None:
        # The loop is bounded because a fork, or a child of its own, may write without end.
        for _ in range(32):
            try:
                piece = os.read(self.reader, 1 << 16)
            except BlockingIOError:
                return
            if not piece:
                self.is_open = False
                return
            self._total += len(piece)
            room = self._head_size - len(self.head)
            self.head += piece[:room]
            if self._tail_size:
                self._tail = (self._tail + piece[room:])[-self._tail_size :]

    def is_cut(self) -> bool:
        return self._total > len(self.head) + len(self._tail)

    def excerpt(self) -> bytes:
        if not self.is_cut():
            return bytes(self.head) + self._tail
        # Masking needs a secret's whole word and its label. So the cuts fall between lines or, in a
        # very long line, between words, with the first two of the tail left out.
        head = bytes(self.head).rpartition(b"\n" if b"\n" in self.head[-1024:] else b" ")[0]
        gap, pieces = (b"\n", 1) if b"\n" in self._tail[:1024] else (b" ", 3)
        tail = b"".join(self._tail.split(gap, pieces)[pieces:])
        return b"%s\n[%d bytes omitted]\n%s" % (head, self._total - len(head) - len(tail), tail)


class _Fork:
    def __init__(self, requests: list[Request]) -> None:
        self.requests = requests
        self.records = _Pipe(_MOST_RECORD_BYTES, 0)
        self.output = _Pipe(_OUTPUT_HEAD, _OUTPUT_TAIL)
        self.pipes = (self.records, self.output)
        self.pid = 0
        self.started = time.monotonic()
        self.is_overdue = False

    def kept_records(self) -> bytes:
        """A flood is left out, or it would take the parent's records over the limit too."""
        return bytes(self.records.head[: _OUTPUT_HEAD if self.records.is_cut() else None])

    def unanswered(self) -> list[Request]:
        """Even a death at once answers the first request."""
        return self.requests[max(1, self.kept_records().count(b"\nbegin\t")) :]


class Forks:
    def __init__(
        self,
        channel: Channel,
        timeout: float,
        total: int,
        work: Callable[[list[Request], Channel], None],
    ) -> None:
        """`total` is the number of groups that all calls of `run` will bring."""
        self._channel = channel
        self._timeout = timeout
        self._total = total
        self._work = work
        self._taken = 0
        self._waiting: list[list[Request]] = []  # The last starts next.
        self._running: list[_Fork] = []

    def run(self, groups: Iterable[list[Request]], jobs: int) -> None:
        self._waiting = list(groups)[::-1]
        self._taken += len(self._waiting)
        kind = (
            "models" if any(isinstance(each[0], Rehearse) for each in self._waiting) else "modules"
        )
        last_word = 0.0
        while self._waiting or self._running:
            while self._waiting and len(self._running) < jobs:
                self._running.append(self._start(self._waiting.pop()))
            self._wait_for_output()
            self._running = [fork for fork in self._running if not self._has_ended(fork)]
            # Each fork has its own deadline, so this process's is put off while it waits for them.
            if time.monotonic() - last_word > min(0.25, self._timeout / 4):
                last_word = time.monotonic()
                done = self._taken - len(self._waiting) - len(self._running)
                self._channel.send("progress", f"{done} of {self._total} {kind} done")

    def _wait_for_output(self) -> None:
        pipes = {pipe.reader: pipe for fork in self._running for pipe in fork.pipes if pipe.is_open}
        poller = select.poll()
        for reader in pipes:
            poller.register(reader, select.POLLIN)
        # A fork that has closed its pipes is about to be reaped.
        is_one_ending = not all(fork.records.is_open for fork in self._running)
        for reader, _ in poller.poll(1 if is_one_ending else 50):
            pipes[reader].drain()

    def _start(self, requests: list[Request]) -> _Fork:
        fork = _Fork(requests)
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            # Python warns of threads at a fork, but a failure is confirmed without one.
            warnings.simplefilter("ignore")
            fork.pid = os.fork()
        if fork.pid == 0:
            self._be_fork(fork)
        for pipe in fork.pipes:
            os.close(pipe.writer)
        return fork

    def _be_fork(self, fork: _Fork) -> None:
        code = 1
        try:
            self._channel.close()
            os.dup2(fork.output.writer, 1)
            os.dup2(fork.output.writer, 2)
            dump_stacks_before(self._timeout)
            channel = Channel(fork.records.writer)
            channel.send("phase", "describe")
            self._work(fork.requests, channel)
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
            if (seconds > self._timeout or fork.records.is_cut()) and not fork.is_overdue:
                fork.is_overdue = True
                self._channel.send("overdue", str(fork.pid))  # The supervisor takes its stacks.
            return False
        for pipe in fork.pipes:
            pipe.drain()
            os.close(pipe.reader)
        if rest := fork.unanswered():
            self._waiting.append(rest)
        self._channel.send(
            "fork",
            str(fork.pid),
            str(status),
            str(seconds),
            fork.output.excerpt(),
            record_bytes("begin", *fork.requests[0].fields()) + fork.kept_records(),
            "cut" if fork.records.is_cut() else "whole",
        )
        return True
