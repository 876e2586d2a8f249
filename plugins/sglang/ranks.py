"""Makes this process one rank of a launch, with no other process and no socket."""

from __future__ import annotations

import importlib
from typing import Any

from .stages import find


def become_rank(options: Any, config: Any) -> None:
    # Importing this registers PyTorch's backend "fake", whose collectives return at once.
    importlib.import_module("torch.testing._internal.distributed.fake_pg")
    distributed: Any = importlib.import_module("torch.distributed")
    begin, new_group = distributed.init_process_group, distributed.new_group
    distributed.init_process_group = lambda *_, rank, world_size, **__: begin(
        "fake", store=distributed.HashStore(), rank=rank, world_size=world_size
    )
    distributed.new_group = lambda ranks=None, *_, **__: new_group(ranks, backend="fake")

    coordinator = find("distributed.parallel_state", "GroupCoordinator")
    construct = coordinator.__init__
    coordinator.__init__ = lambda self, **settings: construct(
        self, **{name: not name.startswith("use_") and each for name, each in settings.items()}
    )
    bootstrap = find("distributed.bootstrap")
    for name in vars(bootstrap):
        if name.startswith("_prewarm_"):
            setattr(bootstrap, name, lambda: None)
    memory = importlib.import_module("torch.cuda").mem_get_info()[0]
    bootstrap.measure_pre_model_load_memory = lambda **_: memory / (1 << 30)
    bootstrap.init_parallel_runtime(server_args=options, device="cuda", dist_port=1)
    bootstrap.init_layer_runtime(model_config=config)
