"""The stage memory: SGLang is told what it would have measured, and sizes its pools or refuses."""

from __future__ import annotations

import contextlib
import gc
from typing import Any, NamedTuple, NoReturn

from archreg_worker.pytorch.ledger import Ledger
from archreg_worker.pytorch.no_storage import torch
from archreg_worker.pytorch.simulated_gpu import SimulatedGpu
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import unseen
from .counted_rank import CountedRank
from .idle_kernels import STAND_INS, skip_compiled_kernels
from .memory_advice import Advice
from .memory_plans import (
    Budget,
    Planner,
    Surroundings,
    combinations,
    graph_reserve_mib,
    pool_shapes,
)
from .pool_sizing import PoolSizing
from .ranks import pipeline_stages
from .stages import find, method_limits, without_kernels
from .warm_up import WarmUp


class _Doubt(NamedTuple):
    needed: int
    available: int
    error: int


class _Need(NamedTuple):
    """Of the whole device, by the end of the warm-up."""

    certain: int
    likely: int
    error: int
    around: Surroundings


def judge_memory(rehearsal: Rehearsal, options: Any) -> str:
    """Gives the change that makes the pools hold the whole context, if they pass and do not."""
    with rehearsal.stage("memory"):
        with method_limits():
            skip_compiled_kernels()
        gc.enable()  # As in a real start, tensors that only a cycle holds must not pile up.
        total = torch.cuda.mem_get_info()[1]
        gpu = SimulatedGpu(Ledger(total), ("sglang",), STAND_INS)
        with gpu.running():
            return _Start(rehearsal, options, gpu, total).judge()


class _Start:
    """Its figures are those of the rank that has the least room."""

    def __init__(self, rehearsal: Rehearsal, options: Any, gpu: SimulatedGpu, total: int) -> None:
        self._rehearsal, self._options, self._total = rehearsal, options, total
        self._context = find("runtime_context")
        ranks = self._context.get_parallel().tp_size * len(pipeline_stages())
        before = unseen.before_loading(torch.cuda.get_device_capability(), ranks)
        self._ranks = []
        for stage in pipeline_stages():
            ledger = Ledger(total)
            ledger.take_outside(before.size)
            self._ranks.append(CountedRank(gpu, ledger, options, stage))
        self._runner = self._ranks[-1].runner
        self._weights = max(rank.weights_bytes for rank in self._ranks)
        loading = unseen.while_loading(self._weights)
        for rank in self._ranks:
            rank.ledger.take_outside(loading.size)
        self._runtime = before.size + loading.size
        self._error_of_use = before.error + loading.error
        # The pools' budget is a fraction of what was free before loading. A large chunk makes
        # SGLang's default negative.
        fraction = min(max(self._context.get_schedule().mem_fraction_static, 0), 1)
        self._error = int(before.error * fraction) + loading.error
        self._free = total - self._runtime - self._weights
        self._sizing = PoolSizing([rank.runner for rank in self._ranks])
        with without_kernels("sizing the cache", keeps_refusals=True):
            self._room = self._sizing.room(self._free)
            self._bytes_per_token = self._sizing.bytes_per_token()
        self._usable = self._weights + self._runtime + self._room
        whole = int(self._runner.pre_model_load_memory * (1 << 30))
        budget = Budget(self._free, self._room, self._error_of_use, whole)
        self._planner = Planner(options, self._runner, self._sizing, budget)
        self._advice = Advice(rehearsal, options, self._planner)

    def judge(self) -> str:
        """In the order of a real start."""
        if self._runner.kv_cache_configurator.post_capture_kv_active:
            raise NotJudgedError("the launch sizes its cache only after it has captured its graphs")
        self._rehearsal.report_memory(
            device_bytes=self._total,
            usable_bytes=max(self._usable, 0),
            weights_bytes=self._weights,
            runtime_bytes=self._runtime,
            kv_available_bytes=self._room,
            kv_bytes_per_token=self._bytes_per_token,
            error_bytes=self._error,
            most_usable_bytes=self._total - unseen.LEAST_LEFT,
        )
        with without_kernels("sizing the cache", keeps_refusals=True):
            self._rehearsal.report_memory(least_kv_bytes=self._planner.least_bytes_of_request())
        # A doubt about loading yields to a later refusal. With no pool, nothing later is known.
        of_loading = self._judge_loading()
        if doubt := self._judge_sizing() or self._judge_warm_up() or of_loading:
            self._rehearsal.too_close(*doubt)
        return self._advice.roomier

    def _run_out(self, shortage: str, needed: int, step: str) -> NoReturn:
        """The allocator's failure, which knows of the whole device and of no share."""
        self._rehearsal.report_memory(needed_bytes=needed, usable_bytes=self._total)
        self._rehearsal.note("shortage", shortage)
        raise torch.OutOfMemoryError(f"The GPU would run short as SGLang {step}.")

    def _judge_loading(self) -> _Doubt | None:
        """What is quantised at load is first there in full."""
        peak = max(rank.ledger.high_water for rank in self._ranks)
        error = self._error_of_use
        if peak + error <= self._total:
            return None
        self._advice.on_loading(excess=peak + error - self._total)
        if peak - error > self._total:
            self._rehearsal.report_memory(kv_available_bytes=self._total - peak)
            self._run_out("weights", peak, "loads the weights")
        return _Doubt(peak, self._total, error)

    def _judge_sizing(self) -> _Doubt | None:
        with without_kernels("sizing the cache", keeps_refusals=True):
            if self._sizing.accepts(self._free - self._error):
                return None
            least = self._sizing.least_accepted(refused=self._free - self._error)
        self._advice.on_shortage(self._surroundings_of_largest_pools())
        with without_kernels("sizing the cache", keeps_refusals=True):
            if least is not None:
                lack = least - self._free
                if self._sizing.accepts(self._free + self._error):
                    return _Doubt(self._usable + lack, self._usable, self._error)
                self._note_shortage(lack)
            self._sizing.pools(self._free)
        raise NotJudgedError("SGLang refuses both more and less memory than this")

    def _surroundings_of_largest_pools(self) -> Surroundings | None:
        """The start goes on as if the pools had all that is free, to see what else it needs."""
        free = 2 * self._free - self._room
        with contextlib.suppress(NotJudgedError), without_kernels("warming up"):
            for shape in combinations(pool_shapes(self._options)):
                with self._context.get_schedule().override(**dict(shape)):
                    if self._free > 0 and self._sizing.accepts(free):
                        self._allocate_pools(free)
                        return self._warm_up(self._free).around
        return None

    def _note_shortage(self, lack: int) -> None:
        if self._room <= 0:
            return self._rehearsal.note("shortage", "weights")
        self._rehearsal.report_memory(needed_bytes=self._usable + lack)
        if self._runner.kv_cache_configurator.mambaish_config is None:
            return self._rehearsal.note("shortage", "sequence")
        is_given = self._context.get_schedule().max_mamba_cache_size is not None
        return self._rehearsal.note("shortage", "cache" if is_given else "state_blocks")

    def _allocate_pools(self, free: int) -> None:
        tokens = self._sizing.pools(free).tokens
        for rank in self._ranks:
            # In a pipeline, this is how the stages agree.
            cap = self._context.get_schedule().override(max_total_tokens=tokens)
            with self._sizing.given(free), cap:
                rank.allocate_pools()

    def _warm_up(self, room: int) -> _Need:
        """The pools have been allocated, from a budget of `room`."""
        held = max(rank.ledger.used for rank in self._ranks)
        warm_up = WarmUp(self._ranks[-1])
        prefill = warm_up.prefill_bytes
        certain = held + warm_up.buffers_bytes + (prefill if warm_up.is_prefill_captured else 0)
        if not warm_up.is_prefill_counted:
            prefill = max(prefill, unseen.uncounted_prefill(warm_up.prefill_tokens))
        rest = unseen.graphs_and_activations(prefill, graph_reserve_mib(self._options, {}))
        uncounted = unseen.error_of_uncounted(
            deepep=self._options.moe_a2a_backend != "none",
            draft=self._context.get_spec().speculative_algorithm is not None,
            encoder=bool(self._runner.model_config.is_multimodal),
            workspaces=not warm_up.is_ready,
        )
        table = self._runner.req_to_token_pool.req_to_token
        past_budget = max(held - self._weights - self._runtime - room - table.nbytes, 0)
        is_capped = self._options.max_total_tokens is not None
        error = self._error_of_use if is_capped else unseen.ERROR_OF_POOLS
        around = Surroundings(
            past_budget + warm_up.buffers_bytes - warm_up.graph_state_bytes + uncounted + error,
            table.nbytes // len(table),
            prefill / warm_up.prefill_tokens,
            warm_up.graph_state_bytes // max(warm_up.graph_requests, 1),
        )
        most = self._weights + self._runtime + self._planner.most_room_of_all(around)
        self._rehearsal.report_memory(most_usable_bytes=max(most, 0))
        return _Need(
            certain, held + warm_up.buffers_bytes + rest.size, rest.error + uncounted, around
        )

    def _report_cap(self, request_bytes: int | None) -> None:
        """Under --max-total-tokens, the cache does not get all of its room."""
        if request_bytes and (tokens := self._options.max_total_tokens):
            held = request_bytes * tokens // self._planner.context_length
            self._rehearsal.report_memory(kv_available_bytes=min(self._room, held + self._error))

    def _judge_warm_up(self) -> _Doubt | None:
        """Tables, workspaces, graphs and activations must fit in what the pools leave."""
        runner = self._runner
        with without_kernels("allocating the cache", keeps_refusals=True):
            # A pool that takes all of its budget leaves the same, whatever was free.
            tokens = {self._sizing.pools(self._free + more).tokens for more in (0, self._error)}
            error = self._error_of_use if len(tokens) == 1 else unseen.ERROR_OF_POOLS
            request_bytes = self._planner.bytes_of_request()
            self._allocate_pools(self._free)
        longest = runner.effective_logical_max_total_num_tokens
        self._rehearsal.report_memory(
            kv_bytes=request_bytes, kv_tokens=runner.logical_max_total_num_tokens
        )
        need = self._warm_up(self._room)
        doubt = _Doubt(need.likely, self._total, error + need.error)
        if doubt.needed + doubt.error <= self._total:
            longest = min(longest, runner.model_config.context_len)
            self._rehearsal.report_memory(max_context_length=longest)
            self._report_cap(request_bytes)
            self._advice.on_passing(need.around)
            return None

        self._advice.on_shortage(need.around)
        # These lie outside SGLang's share, so now the figures are of the whole device.
        outside = max(need.certain - self._usable, 0)
        self._rehearsal.report_memory(usable_bytes=self._total, activation_bytes=outside)
        if need.certain - error > self._total:
            self._run_out("batch", need.certain, "allocates its buffers and captures its graphs")
        return doubt
