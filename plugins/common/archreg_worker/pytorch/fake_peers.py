"""Lets one process be a rank of a launch, with no other process and no socket."""

from __future__ import annotations

import importlib
from typing import Any

from ..patches import home_of, wrap


def use_fake_peers() -> None:
    # Importing this registers PyTorch's backend "fake", whose collectives return at once.
    home_of("FakeStore", "torch.testing._internal.distributed.fake_pg")
    distributed: Any = importlib.import_module("torch.distributed")

    def begin(real: Any, *_: object, rank: int, world_size: int, **__: object) -> None:
        real("fake", store=distributed.HashStore(), rank=rank, world_size=world_size)

    wrap(distributed, "init_process_group", begin)
    wrap(distributed, "new_group", lambda real, ranks=None, *_, **__: real(ranks, backend="fake"))
