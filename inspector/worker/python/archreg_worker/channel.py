"""The worker's end of the protocol, which docs/architecture.md describes."""

from __future__ import annotations

import os


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._owner = os.getpid()

    def send(self, *fields: str | bytes) -> None:
        if os.getpid() != self._owner:  # A fork made by the engine has nothing to report.
            return
        record = memoryview(b"\t".join(map(_escape, fields)) + b"\n")
        while record:
            record = record[os.write(self._descriptor, record) :]

    def close(self) -> None:
        os.close(self._descriptor)


def _escape(field: str | bytes) -> bytes:
    return os.fsencode(field).replace(b"\\", b"\\\\").replace(b"\t", b"\\t").replace(b"\n", b"\\n")
