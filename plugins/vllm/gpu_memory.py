"""The memory stage of a CUDA build: vLLM's workers measure a simulated GPU, its core decides."""

from __future__ import annotations

import contextlib
from typing import Any

from archreg_worker.gpus import Gpu
from archreg_worker.pytorch.ledger import Ledger
from archreg_worker.pytorch.simulated_gpu import SimulatedGpu
from archreg_worker.rehearsal import Rehearsal

from . import economies, kernels, peers, versions
from .cache_sizing import CacheSizing
from .gpu_worker import SimulatedWorker, without_compiling_or_weights
from .shortages import (
    Shortage,
    cache_of,
    conclude,
    kind_of_shortage,
    report_cache,
    report_what_fits,
    shortage_behind,
)
from .unseen import combined, unseen_by

# vLLM keeps this much free, whatever the share.
_BESIDE_EXTENSIBLE_CACHE = 1 << 30
_LOST_AT_WARM_UP = 1 << 29  # Such a cache is then sized again, and comes out smaller.


def judge(rehearsal: Rehearsal, configs: list[Any], has_processor: bool) -> None:
    """`configs` are fresh, one for each stage of the pipeline."""
    device = rehearsal.choose_gpu()
    gpu = SimulatedGpu(
        Ledger(device.memory_bytes), kernels.PYTHON_LIBRARIES, kernels.stand_ins(lambda: gpu)
    )
    with contextlib.ExitStack() as stack:
        skips_encoder = not has_processor and versions.profiles_an_encoder(configs[0])
        if not has_processor:
            stack.enter_context(versions.as_text_only())
        for context in (
            gpu.running(),
            kernels.without_kernels(gpu),
            peers.among_equals(),
            without_compiling_or_weights(),
        ):
            stack.enter_context(context)
        _Start(rehearsal, configs, device, gpu, skips_encoder).run()


class _Start:
    def __init__(
        self,
        rehearsal: Rehearsal,
        configs: list[Any],
        device: Gpu,
        gpu: SimulatedGpu,
        skips_encoder: bool,
    ) -> None:
        self._rehearsal = rehearsal
        self._total = device.memory_bytes
        self._cache = configs[0].cache_config
        self._unseen = unseen_by(configs[0], device, skips_encoder)
        self._workers = [
            SimulatedWorker(config, stage, gpu, self._total, self._unseen)
            for stage, config in enumerate(configs)
        ]
        self._sizing = CacheSizing(self._workers)
        self._rooms = [0] * len(configs)
        self._device = device
        self._spare = 0

    def run(self) -> None:
        self._rehearsal.report_memory(device_bytes=self._total)
        if not self._load():
            return
        if self._sizing.prepare():
            self._rooms = [worker.measure() for worker in self._workers]
        limit = next((worker.limit for worker in self._workers if worker.limit), None)
        self._spare = self._spare_share()
        conclude(self._rehearsal, self._attempt, self._report, self._propose, limit)

    def _load(self) -> bool:
        """Says whether the launch gets past the workers' look at the free memory."""
        unseen = self._unseen
        share = int(self._total * versions.share_of_device(self._cache))
        for worker in self._workers:
            try:
                worker.start()
            except Exception as error:
                if kind_of_shortage(error) == "share":
                    free = self._total - worker.ledger.used
                    self._rehearsal.report_memory(
                        usable_bytes=share, error_bytes=unseen.start_error
                    )
                    # What the warm-up needs beside the share is not known yet.
                    hundredths = min(100 * (free - unseen.start_error) // self._total, 90)
                    self._rehearsal.note("saving", f"--gpu-memory-utilization {hundredths / 100}")
                    if share - free > unseen.start_error:
                        Shortage("share", str(error), share, free).refuse(self._rehearsal)
                    self._rehearsal.too_close(share, free, unseen.start_error)
                    return False
                # What was counted before the method met its limit may be too much already.
                if worker.ledger.high_water > self._total + unseen.start_error:
                    self._out_of_memory("weights", worker.ledger.high_water).refuse(self._rehearsal)
                raise
            self._rehearsal.report_memory(
                weights_bytes=max(each.weights_bytes for each in self._workers)
            )
        return True

    def _out_of_memory(self, kind: str, needed: int, error: int | None = None) -> Shortage:
        step = {"weights": "loading", "batch": "a dummy batch", "cache": "the KV cache"}[kind]
        return Shortage(kind, f"The GPU runs out of memory for {step}.", needed, self._total, error)

    def _room_error(self) -> int:
        return max(worker.room_error for worker in self._workers)

    def _warm_up_error(self) -> int:
        """A cache that gets what is left takes up the error in the room. A given one does not."""
        error = max(worker.warm_up_error for worker in self._workers)
        if not self._is_cache_given():
            return error
        return combined(error, self._unseen.start_error, self._unseen.room_error)

    def _is_extensible(self) -> bool:
        return versions.has_extensible_cache(self._sizing.config)

    def _is_cache_given(self) -> bool:
        return bool(versions.given_cache_bytes(self._cache) or self._cache.num_gpu_blocks_override)

    def _attempt(self, side: int) -> Shortage | None:
        unseen, workers = self._unseen, self._workers
        doubt = side * self._room_error()
        loading = max(worker.loading_high_water for worker in workers)
        profiling = max(worker.ledger.high_water for worker in workers)
        shortage = self._size_cache(0 if self._is_cache_given() else doubt)
        if loading + side * unseen.start_error > self._total:
            return self._out_of_memory("weights", loading, unseen.start_error)
        if profiling + doubt > self._total and (shortage is None or shortage.kind != "weights"):
            return self._out_of_memory("batch", profiling)
        if shortage is not None:
            return shortage
        error = self._warm_up_error()
        warmed_up = max(worker.ledger.high_water for worker in workers)
        # Some records show next to nothing for the graphs, so they alone never refuse a launch.
        margin = side * error - (unseen.graphs if side < 0 else 0)
        if not self._is_extensible() and warmed_up + margin > self._total:
            kind = "cache" if self._is_cache_given() else "batch"
            return self._out_of_memory(kind, warmed_up, max(error, warmed_up - self._total))
        free, share = workers[0].free_at_start, workers[0].usable_bytes
        if not self._is_extensible() and share > free - side * unseen.start_error:
            return Shortage("share", "", share, free, unseen.start_error)
        return None

    def _size_cache(self, doubt: int) -> Shortage | None:
        for worker in self._workers:
            worker.ledger.outside += doubt if any(self._sizing.layers) else 0
        try:
            self._sizing.decide([room - doubt for room in self._rooms])
        except ValueError as error:
            worker = self._tightest()
            room = min(self._final_rooms()) + (doubt if worker.final_room is not None else 0)
            return shortage_behind(
                error, self._sizing, room, worker.usable_bytes, worker.activation_bytes
            )
        return None

    def _final_rooms(self) -> list[int]:
        pairs = zip(self._workers, self._rooms)
        return [room if each.final_room is None else each.final_room for each, room in pairs]

    def _tightest(self) -> SimulatedWorker:
        rooms = self._final_rooms()
        return self._workers[rooms.index(min(rooms))]

    def _report(self, shortage: Shortage | None) -> int:
        unseen, sizing = self._unseen, self._sizing
        if self._is_extensible() and not sizing.plans and min(self._rooms) > 0:
            # It was refused before the warm-up, after which vLLM keeps more back.
            with contextlib.suppress(ValueError), sizing.with_context(-1):
                sizing.decide(self._rooms)
        worker, rooms = self._tightest(), self._final_rooms()
        error = self._room_error()
        usable = worker.usable_bytes
        runtime = usable - worker.weights_bytes - worker.activation_bytes - min(rooms)
        if self._is_cache_given() or not any(sizing.layers):
            runtime = unseen.context + unseen.collectives + unseen.libraries + unseen.graphs
            usable, error = self._total, self._warm_up_error()
        if self._cache.num_gpu_blocks_override:
            if not sizing.plans:
                with contextlib.suppress(ValueError), sizing.with_context(1):
                    sizing.plan(rooms)
            rooms = [self._cache.num_gpu_blocks_override * sizing.bytes_per_block()] * len(rooms)
        self._rehearsal.report_memory(
            usable_bytes=usable,
            weights_bytes=worker.weights_bytes,
            activation_bytes=worker.activation_bytes,
            runtime_bytes=max(runtime, 0),
            error_bytes=error,
        )
        if self._is_cache_given() and shortage is not None and shortage.kind == "sequence":
            parts = (worker.weights_bytes, worker.activation_bytes, runtime, sizing.sequence_bytes)
            self._rehearsal.report_memory(needed_bytes=sum(parts))
        report_cache(self._rehearsal, sizing, rooms)
        if not any(each.limit for each in self._workers):
            doubt = 0 if self._is_cache_given() else error + worker.room_step
            least = [room - doubt for room in rooms]
            report_what_fits(self._rehearsal, sizing, least, shortage)
        return error

    def _spare_share(self) -> int:
        """By how much the cache could grow. Call this before it is allocated."""
        workers, unseen = self._workers, self._unseen
        unshared = workers[0].free_at_start - unseen.start_error - workers[0].usable_bytes
        if self._is_extensible():
            return max(unshared - _BESIDE_EXTENSIBLE_CACHE, 0)
        pairs = zip(workers, self._rooms)
        warmed_up = max(each.ledger.used + each.warm_up_bytes + room for each, room in pairs)
        spare = self._total - warmed_up - unseen.graphs - self._warm_up_error()
        return spare if self._is_cache_given() else min(spare, unshared)

    def _propose(self, is_short: bool) -> None:
        if not is_short:
            return
        if self._cache.num_gpu_blocks_override:
            self._rehearsal.note("saving", "!--num-gpu-blocks-override")
            return
        worker, config, unseen = self._tightest(), self._sizing.config, self._unseen
        given = versions.given_cache_bytes(self._cache)
        is_unsized = self._is_extensible() and not worker.final_room
        step = _LOST_AT_WARM_UP if is_unsized else worker.room_step
        device = economies.Device(
            total=self._total,
            usable=given or worker.usable_bytes,
            room=given or min(*self._final_rooms(), *self._rooms),
            error=0 if given else self._room_error() + step,
            spare=self._spare,
            batch=worker.batch(),
            is_cache_given=bool(given),
            is_extensible=self._is_extensible(),
            graphs=unseen.graphs,
            charged_graphs=unseen.graph_estimate if versions.charges_graphs(config) else 0,
        )
        weights = economies.Weights(
            worker.weights_bytes,
            worker.quantisable_bytes(),
            config.parallel_config.world_size,
            self._device.count,
        )
        cache = cache_of(self._sizing)
        for change in economies.savings(device, cache):
            self._rehearsal.note("saving", change)
        for change in economies.resorts(device, cache, weights):
            self._rehearsal.note("resort", change)
