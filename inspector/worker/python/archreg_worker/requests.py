"""The questions that archreg asks, as in inspector/protocol/request.hpp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Union

from .channel import split_record


@dataclass(frozen=True)
class Describe:
    name: str

    def fields(self) -> list[str]:
        return ["describe", self.name]


@dataclass(frozen=True)
class ResolveType:
    model_type: str
    has_unknown_class: bool

    def fields(self) -> list[str]:
        state = "unknown_class" if self.has_unknown_class else "no_class"
        return ["resolve_type", self.model_type, state]


Request = Union[Describe, ResolveType]


def parse_request(record: str) -> Request:
    _, kind, *fields = split_record(record)
    if kind == "describe":
        return Describe(fields[0])
    return ResolveType(fields[0], fields[1] == "unknown_class")
