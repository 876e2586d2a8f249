"""The worker's end of the protocol, which docs/architecture.md describes."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._owner = os.getpid()
        self._held: list[bytes] | None = None

    def send(self, *fields: str | bytes) -> None:
        if self._held is None:
            self._write(record_bytes(*fields))
        else:
            self._held.append(record_bytes(*fields))

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """What is sent in here goes out at the end, unless an exception ends it."""
        held = self._held = []
        try:
            yield
        finally:
            self._held = None
        self._write(b"".join(held))

    def _write(self, records: bytes) -> None:
        if os.getpid() != self._owner:  # A fork made by the engine has nothing to report.
            return
        record = memoryview(records)
        while record:
            record = record[os.write(self._descriptor, record) :]

    def close(self) -> None:
        os.close(self._descriptor)


def record_bytes(*fields: str | bytes) -> bytes:
    return b"\t".join(map(_escape, fields)) + b"\n"


def split_record(record: str) -> list[str]:
    escapes = {"t": "\t", "n": "\n", "\\": "\\"}
    return [re.sub(r"\\(.)", lambda found: escapes[found[1]], each) for each in record.split("\t")]


def _escape(field: str | bytes) -> bytes:
    return os.fsencode(field).replace(b"\\", b"\\\\").replace(b"\t", b"\\t").replace(b"\n", b"\\n")
