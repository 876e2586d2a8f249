"""The worker's end of the protocol, which docs/architecture.md describes."""

from __future__ import annotations

import os
import re


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._owner = os.getpid()

    def send(self, *fields: str | bytes) -> None:
        if os.getpid() != self._owner:  # A fork made by the engine has nothing to report.
            return
        record = memoryview(record_bytes(*fields))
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
