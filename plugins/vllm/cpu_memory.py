"""The memory stage of a CPU build: vLLM's worker is told of an idle host, and its core decides."""

from __future__ import annotations

import contextlib
import importlib
import os
from types import SimpleNamespace
from typing import Any, NamedTuple

from archreg_worker.patches import silence
from archreg_worker.pytorch.no_storage import torch
from archreg_worker.rehearsal import Rehearsal

from . import versions
from .cache_sizing import LAYER_QUESTIONS, CacheSizing
from .economies import cpu_savings
from .internals import find, home_of, using
from .shortages import Shortage, cache_of, conclude, report_cache, report_what_fits, shortage_behind

_WORKER = "v1.worker.cpu_worker"
# A worker's Python and libraries, and what its warm-up leaves resident, as in a real start.
_PROCESS_BYTES = 1100 << 20
_ERROR_BYTES = 400 << 20


class Built(NamedTuple):
    """One stage of the pipeline, as the earlier stages of the rehearsal left it."""

    config: Any
    weights_bytes: int


class _Rank:
    def __init__(self, built: Built, total: int) -> None:
        self.config, self.weights_bytes = built
        self._total = total
        with self._on_host(0), silence(torch.ops._C, "init_cpu_memory_env"), using(self.config):
            self.worker = find("CPUWorker", _WORKER)(self.config, 0, 0, "")
            versions.fit_block_size(self.config)
        self.worker.model_runner = SimpleNamespace(warming_up_model=lambda: None)

    def _on_host(self, resident: int) -> contextlib.ExitStack:
        stack = contextlib.ExitStack()
        host = SimpleNamespace(total_memory=self._total, available_memory=self._total - resident)
        stack.enter_context(silence(home_of("CPUWorker", _WORKER), "get_memory_node_info", host))
        process = importlib.import_module("psutil").Process
        stack.enter_context(silence(process, "memory_info", SimpleNamespace(rss=resident)))
        return stack

    def measure(self, doubt: int) -> int:
        with self._on_host(self.weights_bytes + _PROCESS_BYTES + doubt):
            return int(self.worker.determine_available_memory())

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        with using(self.config):
            if method in LAYER_QUESTIONS:
                return dict(find(method, "v1.worker.gpu.attn_utils")(self.config))
            if method == "update_max_model_len":
                return None
            return getattr(self.worker, method)(*arguments, **options)


def judge(rehearsal: Rehearsal, stages: list[Built]) -> None:
    total = rehearsal.memory_budget or find("get_memory_node_info", _WORKER)().total_memory
    ranks = [_Rank(each, total) for each in stages]
    sizing = CacheSizing(ranks)
    given = sizing.config.cache_config.kv_cache_memory_bytes
    usable = total if given else ranks[0].worker.requested_cpu_memory
    weights = max(rank.weights_bytes for rank in ranks)
    has_cache = sizing.prepare()
    rooms = [
        given or usable - rank.weights_bytes - _PROCESS_BYTES if has_cache else 0 for rank in ranks
    ]
    needed = weights + _PROCESS_BYTES + (given or 0)

    def attempt(side: int) -> Shortage | None:
        doubt = side * _ERROR_BYTES
        if weights + _PROCESS_BYTES + doubt > total:
            return Shortage("weights", "The host runs out of memory for loading.", needed, total)
        try:
            sizing.plan([rank.measure(doubt) if has_cache else 0 for rank in ranks])
        except ValueError as error:
            shortage = shortage_behind(error, sizing, min(rooms), usable)
            if shortage.kind == "cache":
                return Shortage("cache" if given else "weights", shortage.words, needed, usable)
            return shortage
        return None

    def report(shortage: Shortage | None) -> int:
        sharing = sizing.config.parallel_config.local_world_size
        rehearsal.report_memory(
            device_bytes=total,
            usable_bytes=usable,
            weights_bytes=weights,
            runtime_bytes=_PROCESS_BYTES,
            error_bytes=_ERROR_BYTES,
            # What is free changes, so archreg compares this with it each time that it answers.
            host_free_bytes=needed * (1 if rehearsal.memory_budget else sharing)
            if given
            else usable,
        )
        report_cache(rehearsal, sizing, rooms)
        if given and shortage is not None and shortage.kind == "sequence":
            rehearsal.report_memory(needed_bytes=needed - given + sizing.sequence_bytes)
        least = rooms if given else [room - _ERROR_BYTES for room in rooms]
        report_what_fits(rehearsal, sizing, least, shortage)
        return _ERROR_BYTES

    def propose(is_short: bool) -> None:
        """Also for a launch that passes, since this host may have less free than it takes."""
        sharing = 1 if rehearsal.memory_budget else sizing.config.parallel_config.local_world_size
        most = total // sharing - weights - _PROCESS_BYTES - _ERROR_BYTES
        if not is_short:
            most = min(most, min(rooms) - 1)
        has_variable = bool(os.environ.get("VLLM_CPU_KVCACHE_SPACE"))
        is_all_free = bool(rehearsal.memory_budget)
        for change in cpu_savings(cache_of(sizing), most, is_all_free, has_variable):
            rehearsal.note("saving", change)

    conclude(rehearsal, attempt, report, propose)
