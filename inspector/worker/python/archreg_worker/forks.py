"""Answers each batch of requests in a fork, with its own output, descriptor and deadline."""

from __future__ import annotations

import faulthandler
import math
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

# The requests for each of some modules. One of a rehearsal has no other.
Batch = list[list[Request]]
NEXT_IN_BATCH = ("progress", "next module")
_LARGEST_BATCH = 48


def _batches_of(groups: list[list[Request]], jobs: int) -> list[Batch]:
    if any(isinstance(group[0], Rehearse) for group in groups):
        return [[group] for group in groups]
    size = max(1, min(_LARGEST_BATCH, math.ceil(len(groups) / jobs)))
    return [groups[first : first + size] for first in range(0, len(groups), size)]


def _split(batch: Batch, count: int) -> tuple[Batch, Batch]:
    """Into its first `count` requests, and the others."""
    heads, tails = [], []
    for group in batch:
        heads.append(group[: max(0, count)])
        tails.append(group[max(0, count) :])
        count -= len(group)
    return list(filter(None, heads)), list(filter(None, tails))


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
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.records = _Pipe(_MOST_RECORD_BYTES, 0)
        self.output = _Pipe(_OUTPUT_HEAD, _OUTPUT_TAIL)
        self.pipes = (self.records, self.output)
        self.pid = 0
        self.started = time.monotonic()
        self.is_overdue = False
        self.later_modules = 0  # How many it has begun after its first.
        self.longest_wait = 0.0

    def note_time(self) -> None:
        """Each module has the whole deadline."""
        now = time.monotonic()
        self.longest_wait = max(self.longest_wait, now - self.started)
        count = self.records.head.count(record_bytes(*NEXT_IN_BATCH)) if self.batch[1:] else 0
        if self.later_modules < count < len(self.batch):
            self.later_modules, self.started = count, now

    def kept_records(self) -> bytes:
        """A flood is left out, or it would take the parent's records over the limit too."""
        return bytes(self.records.head[: _OUTPUT_HEAD if self.records.is_cut() else None])

    def divide(self) -> tuple[Batch, Batch]:
        """What it has answered, and the rest. Even a death at once answers the first request."""
        return _split(self.batch, max(1, self.kept_records().count(b"\nbegin\t")))


class Forks:
    def __init__(
        self, channel: Channel, timeout: float, work: Callable[[Batch, Channel], None]
    ) -> None:
        self._channel = channel
        self._timeout = timeout
        self._work = work
        self._waiting: list[Batch] = []  # The last starts next.
        self._running: list[_Fork] = []

    def run(self, groups: Iterable[list[Request]], jobs: int) -> None:
        self._waiting = _batches_of(list(groups), jobs)[::-1]
        total = sum(map(len, self._waiting))
        rehearses = any(isinstance(batch[0][0], Rehearse) for batch in self._waiting)
        form = "{} of {} models done" if rehearses else "{} of {} modules done"
        last_word = 0.0
        while self._waiting or self._running:
            while self._waiting and len(self._running) < jobs:
                self._running.append(self._start(self._waiting.pop()))
            self._wait_for_output()
            self._running = [fork for fork in self._running if not self._has_ended(fork)]
            # Each fork has its own deadline, so this process's is put off while it waits for them.
            if time.monotonic() - last_word > min(0.25, self._timeout / 4):
                last_word = time.monotonic()
                running = (len(fork.batch) - fork.later_modules for fork in self._running)
                done = total - sum(map(len, self._waiting)) - sum(running)
                self._channel.send("progress", form.format(done, total))

    def _wait_for_output(self) -> None:
        pipes = {pipe.reader: pipe for fork in self._running for pipe in fork.pipes if pipe.is_open}
        poller = select.poll()
        for reader in pipes:
            poller.register(reader, select.POLLIN)
        # A fork that has closed its pipes is about to be reaped.
        is_one_ending = not all(fork.records.is_open for fork in self._running)
        for reader, _ in poller.poll(1 if is_one_ending else 50):
            pipes[reader].drain()

    def _start(self, batch: Batch) -> _Fork:
        fork = _Fork(batch)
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
            self._work(fork.batch, channel)
            channel.send("phase", "exit")
            code = 0
        except SystemExit as request:
            code = request.code if isinstance(request.code, int) else 1
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)  # Exit handlers are the parent's to run, once.

    def _has_ended(self, fork: _Fork) -> bool:
        fork.note_time()
        pid, status = os.waitpid(fork.pid, os.WNOHANG)
        if pid == 0:
            if (fork.longest_wait > self._timeout or fork.records.is_cut()) and not fork.is_overdue:
                fork.is_overdue = True
                self._channel.send("overdue", str(fork.pid))  # The supervisor takes its stacks.
            return False
        for pipe in fork.pipes:
            pipe.drain()
            os.close(pipe.reader)
        fork.note_time()
        answered, rest = fork.divide()
        # The rest start afresh, with the one that ended this fork at their head.
        self._waiting += [rest] if rest else []
        has_finished = status == 0 and fork.records.head.endswith(record_bytes("phase", "exit"))
        if fork.later_modules and not has_finished:
            # It did not get to say what its answers depend on, so they are asked for again.
            self._waiting += [answered] if rest else [[group] for group in answered]
        else:
            self._relay(fork, status)
        return True

    def _relay(self, fork: _Fork, status: int) -> None:
        self._channel.send(
            "fork",
            str(fork.pid),
            str(status),
            str(fork.longest_wait),
            fork.output.excerpt(),
            record_bytes("begin", *fork.batch[0][0].fields()) + fork.kept_records(),
            "cut" if fork.records.is_cut() else "whole",
        )
