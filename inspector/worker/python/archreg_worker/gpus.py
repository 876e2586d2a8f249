"""The GPU that is described to an engine."""

from __future__ import annotations

from dataclasses import dataclass

from .channel import Channel


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    memory_bytes: int


def gpu_of_this_host(channel: Channel) -> Gpu | None:
    return None
