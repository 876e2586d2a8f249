"""Finds the fewest changes with which the pools hold enough, and leave enough for the rest."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from archreg_worker.patches import silence

from . import unseen
from .blame import flag_of
from .pool_sizing import PoolSizing
from .stages import find

# The values to fall back on, the mildest first. Of two settings, the earlier is changed first.
_SMALLER = {
    "context_length": (131072, 32768, 8192, 2048),
    "chunked_prefill_size": (8192, 4096, 2048, 1024, 512),
    "max_running_requests": (256, 32, 8),
    "cuda_graph_max_bs_decode": (256, 32, 8),
}
_WINDOW_RATIOS = (0.8, 0.4, 0.2, 0.1)
_STATE_RATIOS = (0.9, 0.5, 2, 0.2, 4)
_OF_THE_POOLS = (
    "max_running_requests",
    "max_total_tokens",
    "max_mamba_cache_size",
    "mamba_full_memory_ratio",
    "swa_full_tokens_ratio",
)
# What was measured under one set of settings is only scaled to the others.
_MARGIN = 128 << 20
# A request's state in a decode graph is mostly indices of its tokens. The rest is within this.
_STATE_OF_ANY_CONTEXT = 2 << 20

# A value of None leaves the flag out.
Changes = tuple[tuple[str, Any], ...]


class Budget(NamedTuple):
    free: int  # After loading.
    room: int  # Of that, what the present fraction gives the pools,
    error: int  # and how far off it may be.
    whole: int  # What a fraction of 1 stands for.


class Surroundings(NamedTuple):
    """What one warm-up has shown to lie outside the pools."""

    fixed_bytes: int  # With the errors that no setting changes.
    bytes_per_request: int  # Its row of the request table.
    prefill_bytes_per_token: float
    bytes_per_graph_request: int  # Its logits, and the attention backend's state for it.


class Plan(NamedTuple):
    changes: Changes

    def __str__(self) -> str:
        flags = ((flag_of(name), value) for name, value in self.changes)
        return " ".join(f"!{flag}" if value is None else f"{flag} {value}" for flag, value in flags)


def graph_reserve_mib(options: Any, changes: Mapping[str, Any]) -> float:
    """SGLang's own figure, for the graphs that it would capture after these changes."""
    hook = find("arg_groups.memory_hook")
    view = hook.resolving_view(options)
    graphs = copy.deepcopy(view.cuda_graph_config)
    if "cuda_graph_max_bs_decode" in changes:
        graphs.decode.max_bs = changes["cuda_graph_max_bs_decode"]
    if "cuda_graph_backend_prefill" in changes:
        graphs.prefill.backend = hook.Backend.DISABLED
    changed = SimpleNamespace(
        cuda_graph_config=graphs,
        disaggregation_mode=view.disaggregation_mode,
        attn_dp_size=view.attn_dp_size,
    )
    with silence(hook, "resolving_view", changed):
        return float(hook.reserve_for_graph_mb(options))


def _frees_memory(setting: str) -> bool:
    return setting in _SMALLER or setting == "cuda_graph_backend_prefill"


def _of_the_pools(changes: Changes) -> Changes:
    return tuple(each for each in changes if each[0] in _OF_THE_POOLS)


def pool_shapes(options: Any) -> dict[str, list[Any]]:
    """Other values for the launch's own sizes of the pools, which SGLang may refuse."""
    shapes: dict[str, list[Any]] = {}
    if options.max_total_tokens is not None:
        shapes["max_total_tokens"] = [None]
    if (states := options.max_mamba_cache_size) is not None:
        halves = (states >> shift for shift in (1, 2, 3))
        shapes["max_mamba_cache_size"] = [*(each for each in halves if each >= 16), None]
    if options.swa_full_tokens_ratio not in (None, _WINDOW_RATIOS[0]):
        shapes["swa_full_tokens_ratio"] = [_WINDOW_RATIOS[0]]
    return shapes


def combinations(values: Mapping[str, list[Any]]) -> Iterator[Changes]:
    """Those of the fewest settings come first, and among them the mildest."""
    for count in range(len(values) + 1):
        ranked = []
        for names in itertools.combinations(values, count):
            for picks in itertools.product(*(enumerate(values[name]) for name in names)):
                depth = sum(place for place, _ in picks)
                ranked.append((depth, tuple(zip(names, (value for _, value in picks)))))
        yield from (changes for _, changes in sorted(ranked, key=lambda each: each[0]))


class Planner:
    """SGLang's own code sizes the pools of each plan."""

    def __init__(self, options: Any, runner: Any, sizing: PoolSizing, budget: Budget) -> None:
        self._options, self._runner, self._sizing, self.budget = options, runner, sizing, budget
        self.context_length = int(runner.model_config.context_len)
        self.is_quantised = runner.model_config.quantization is not None
        self.requests = 1  # On each rank.
        if options.max_running_requests:
            groups = runner.kv_cache_configurator.attn_dp_size
            self.requests = max(options.max_running_requests // groups, 1)
        context = find("runtime_context")
        self._schedule = context.get_schedule()
        self._graphs = context.get_exec().graph.cuda_graph_config
        chunk = context.max_prefill_buffer_tokens() or self._schedule.max_prefill_tokens
        self._present = {
            "context_length": self.context_length,
            "chunked_prefill_size": chunk,
            "max_running_requests": self._schedule.max_running_requests or math.inf,
            "cuda_graph_max_bs_decode": self._graphs.decode.max_bs or 0,
        }
        self._least_room = functools.cache(self._least_room_of)
        self._rows = functools.cache(self._rows_of)
        self._reserve = functools.cache(lambda each: graph_reserve_mib(options, dict(each)))

    def bytes_of_request(self, shape: Changes = ()) -> int | None:
        """With its share of the pools for sliding windows and for Mamba's state."""
        per_token = self._sizing.bytes_per_token()
        if per_token and self._runner.kv_cache_configurator.mambaish_config is None:
            return self.context_length * per_token
        uncapped = (*shape, ("max_total_tokens", None))
        room = self._least_room(uncapped, self.context_length, self.requests)
        return room and room // self.requests

    def least_bytes_of_request(self) -> int | None:
        """Under the best division of the pools that a plan may have."""
        values = self._values(self.context_length, self.requests)
        ratios = {name: each for name, each in values.items() if name.endswith("_ratio")}
        return min(filter(None, map(self.bytes_of_request, combinations(ratios))), default=None)

    def most_room_of_all(self, around: Surroundings) -> int:
        """Of any plan that keeps the context."""
        values = self._values(self.context_length, self.requests)
        last = ((name, each[-1]) for name, each in values.items() if _frees_memory(name))
        return self._most_room(tuple(last), around)

    def plan(self, around: Surroundings, tokens: int, requests: int) -> Plan | None:
        """For so many requests at once, of so many tokens each."""
        for _, equals in itertools.groupby(combinations(self._values(tokens, requests)), len):
            plans = (self._complete(changes, around, tokens, requests) for changes in equals)
            if found := [plan for plan in plans if plan is not None]:
                return min(found, key=lambda plan: len(plan.changes))
        return None

    def _complete(
        self, changes: Changes, around: Surroundings, tokens: int, requests: int
    ) -> Plan | None:
        most = self._most_room(changes, around)
        least = self._least_room(_of_the_pools(changes), tokens, requests) if most > 0 else None
        if least is None:
            return None
        least += self.budget.error
        return self._with_fraction(changes, least, most, tokens == self.context_length)

    def _values(self, tokens: int, requests: int) -> dict[str, list[Any]]:
        floors = {"context_length": tokens, "max_running_requests": requests}
        values = pool_shapes(self._options)
        for name, smaller in _SMALLER.items():
            values[name] = [n for n in smaller if floors.get(name, 0) <= n < self._present[name]]
        if self._graphs.prefill.backend != "disabled":
            values["cuda_graph_backend_prefill"] = ["disabled"]
        sizer = self._runner.kv_cache_configurator
        if sizer.is_hybrid_swa:
            # The smaller pool must still hold a request's window and its chunk.
            held = (sizer.sliding_window_size or 0) + self._present["chunked_prefill_size"]
            ratios = (each for each in _WINDOW_RATIOS if each * tokens >= held)
            present = self._schedule.swa_full_tokens_ratio
            values.setdefault("swa_full_tokens_ratio", []).extend(r for r in ratios if r < present)
        if sizer.mambaish_config is not None and self._options.max_mamba_cache_size is None:
            present = self._schedule.mamba_full_memory_ratio
            values["mamba_full_memory_ratio"] = [each for each in _STATE_RATIOS if each != present]
        return {name: each for name, each in values.items() if each}

    def _least_room_of(self, shape: Changes, tokens: int, requests: int) -> int | None:
        with self._schedule.override(**dict(shape)):
            wanted = min(tokens * requests, self._schedule.max_total_tokens or tokens * requests)
            return self._sizing.least_room(wanted, requests, self.budget.free - self.budget.room)

    def _rows_of(self, shape: Changes) -> int:
        """No plan has larger pools than these, and so none has more rows in its table."""
        free, room, *_ = self.budget
        with self._schedule.override(**dict(shape)):
            pools = self._sizing.pools_or_none(2 * free - room)
        return pools.requests if pools else 0

    def _most_room(self, changes: Changes, around: Surroundings) -> int:
        settings = {**self._present, **dict(changes)}
        rows = self._rows(_of_the_pools(changes)) + 1
        shortening = settings["context_length"] / self.context_length
        if shortening < 1:  # SGLang then allows up to twice as many requests.
            rows = min(2 * rows, settings["max_running_requests"] + 1)
        indices = rows * around.bytes_per_request * shortening
        captured = min(settings["cuda_graph_max_bs_decode"], rows)
        state = around.bytes_per_graph_request
        indices += captured * min(state, state * shortening + _STATE_OF_ANY_CONTEXT)
        prefill = int(around.prefill_bytes_per_token * settings["chunked_prefill_size"])
        reserve = self._reserve(tuple(each for each in changes if "graph" in each[0]))
        rest = unseen.graphs_and_activations(prefill, reserve)
        return int(self.budget.free - around.fixed_bytes - indices - sum(rest) - _MARGIN)

    def _with_fraction(
        self, changes: Changes, least: int, most: int, is_whole: bool
    ) -> Plan | None:
        _, room, _, whole = self.budget
        present = self._schedule.mem_fraction_static
        is_given = self._options.mem_fraction_static is not None
        # SGLang derives its default from the other settings.
        if least <= room <= most and (is_given or not any(map(_frees_memory, dict(changes)))):
            return Plan(changes)
        for steps in (100, 1000):
            lowest = math.ceil(steps * (present + (least - room) / whole))
            highest = math.floor(steps * (present + (most - room) / whole))
            if lowest <= highest:
                # A launch that names a small share may have to leave the rest to others.
                step = lowest if is_given and is_whole and room < least else highest
                return Plan((*changes, ("mem_fraction_static", step / steps)))
        return None
