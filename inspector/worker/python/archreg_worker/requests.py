"""The questions that archreg asks, as in diagnosis/protocol/request.hpp."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Union, cast

from .channel import split_record
from .gpus import Gpu, Hardware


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


@dataclass(frozen=True)
class Program:
    name: str  # A module, a path, or the bare name of one of the engine's own programs.
    is_module: bool
    names_model: bool  # Its command line does, and not a file or a variable.


@dataclass(frozen=True)
class Rehearse:
    key: str
    skeleton: str
    scratch: str
    trusts_remote_code: bool
    hardware: Hardware
    arguments: tuple[str, ...]
    program: Program | None = None
    # How a warm worker's variables must change for it. None unsets one.
    variables: tuple[tuple[str, str | None], ...] = ()

    def fields(self) -> list[str]:
        return ["rehearse", self.key]


Request = Union[Describe, ResolveType, Rehearse]


def parse_request(record: str) -> Request:
    _, kind, *fields = split_record(record)
    if kind == "describe":
        return Describe(fields[0])
    if kind == "resolve_type":
        return ResolveType(fields[0], fields[1] == "unknown_class")
    key, skeleton, scratch, trust, *fields = fields
    name, major, minor, memory, origin, devices, budget, *fields = fields
    start, form, naming, *arguments = fields
    gpu = Gpu(name, (int(major), int(minor)), int(memory))
    hardware = Hardware(gpu, origin == "given", int(devices) or None, int(budget) or None)
    program = Program(start, form == "module", naming == "names_model") if start else None
    return Rehearse(key, skeleton, scratch, trust == "trusted", hardware, tuple(arguments), program)


@dataclass
class Round:
    requests: list[Request]
    is_enquiry: bool = False  # It only asks whether a fork could take its one rehearsal's setup.


def _parse_round(records: Iterable[str]) -> Round:
    parsed = Round([])
    for record in records:
        kind, *fields = split_record(record)
        if kind == "enquiry":
            parsed.is_enquiry = True
        elif kind == "variables":
            parts = (each.partition("=") for each in fields)
            changes = tuple((name, value if is_set else None) for name, is_set, value in parts)
            parsed.requests[-1] = replace(cast(Rehearse, parsed.requests[-1]), variables=changes)
        else:
            parsed.requests.append(parse_request(record))
    return parsed


def take_rounds() -> Iterator[Round]:
    """Takes standard input away from the engine. An empty line on it ends each round."""
    lines = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    records = (os.fsdecode(line.removesuffix(b"\n")) for line in lines)
    return iter(lambda: _parse_round(itertools.takewhile(bool, records)), Round([]))
