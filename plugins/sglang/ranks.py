"""Makes this process one rank of a launch, with no other process and no socket."""

from __future__ import annotations

import importlib
from typing import Any

from archreg_worker.patches import silence, wrap
from archreg_worker.pytorch.fake_peers import use_fake_peers

from .stages import find


def _without_communicators(construct: Any, group: Any, **settings: Any) -> None:
    construct(
        group, **{name: not name.startswith("use_") and each for name, each in settings.items()}
    )


def become_rank(options: Any, config: Any) -> None:
    use_fake_peers()
    wrap(find("distributed.parallel_state", "GroupCoordinator"), "__init__", _without_communicators)
    bootstrap = find("distributed.bootstrap")
    for name in vars(bootstrap):
        if name.startswith("_prewarm_"):
            silence(bootstrap, name)
    memory = importlib.import_module("torch.cuda").mem_get_info()[0]
    silence(bootstrap, "measure_pre_model_load_memory", memory / (1 << 30))
    bootstrap.init_parallel_runtime(server_args=options, device="cuda", dist_port=1)
    bootstrap.init_layer_runtime(model_config=config)
