"""What vLLM wants to find free in /dev/shm for the queues between its processes."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from archreg_worker.launch_program import arrive, up_to_arrival
from archreg_worker.patches import derive, replace, silence
from archreg_worker.rehearsal import ChangedEngineError, Rehearsal

from .internals import find, home_of, home_or_none

_CHECK = "check_shm_free_space"


def report_need(rehearsal: Rehearsal, config: Any) -> None:
    """The queues are sparse files, and vLLM holds each alone against what is free.

    So the largest decides. Older versions make no such check, and start with Docker's 64 MiB.
    """
    parallel = config.parallel_config
    queues = home_or_none(_CHECK)
    if queues is None or parallel.distributed_executor_backend != "mp":
        return
    if parallel.data_parallel_size_local == 0:
        return  # All its engines are on other hosts.
    module = home_of("MultiprocExecutor", "v1.executor.multiproc_executor")
    sizes = []
    if parallel.node_rank_within_dp == 0:
        executor = derive(module.MultiprocExecutor, {"shutdown": lambda _: None})
        threads = silence(module, "set_multiprocessing_worker_envs")
        with threads, silence(module, "get_open_port", 0, optional=True):
            sizes.append(_first_size(queues, lambda: executor(config)))
        if getattr(parallel, "enable_shm_tensor_arena", False) and parallel.nnodes_within_dp == 1:
            arena = home_of("ShmTensorArena", "distributed.device_communicators.shm_tensor_arena")
            sizes.append(_first_size(arena, lambda: arena.ShmTensorArena(parallel.world_size)))
    # Across hosts, the workers' queues are made by a running group.
    if parallel.nnodes_within_dp == 1:
        worker = types.SimpleNamespace(worker=types.SimpleNamespace(rank=0))
        make_queues = find("WorkerProc", "v1.executor.multiproc_executor")._init_message_queues
        with silence(queues.MessageQueue, "create_from_handle"):
            sizes.append(_first_size(queues, lambda: make_queues(worker, None, config)))
    rehearsal.report_memory(shared_memory_bytes=max(sizes, default=None))


def _first_size(module: Any, make: Callable[[], object]) -> int:
    sizes = []

    def note(size: int, *_: object, **__: object) -> None:
        sizes.append(size)
        arrive()

    with replace(module, _CHECK, note):
        if not up_to_arrival(make):
            raise ChangedEngineError(f"it does not call {_CHECK}")
    return sizes[0]
