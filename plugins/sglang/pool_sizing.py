"""Puts to SGLang's own code the question of what it would do with so much free memory."""

from __future__ import annotations

import contextlib
import gc
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from archreg_worker.meta_tensors import is_verdict_of
from archreg_worker.patches import replace, silence
from archreg_worker.pytorch.no_storage import torch

from .stages import find

_PLENTY = 1 << 42
_PRECISION = 32 << 20
_LEAST_ROOM = 1 << 16
_PRECISION_OF_ROOM = 1.002


class Pools(NamedTuple):
    tokens: int
    requests: int


class PoolSizing:
    """All ranks size their pools by the least free memory of any, and take the fewest tokens."""

    def __init__(self, runners: Sequence[Any]) -> None:
        self._runners = runners
        self._schedule = find("runtime_context", "get_schedule")

    @contextlib.contextmanager
    def given(self, free: int) -> Iterator[None]:
        answer = free, torch.cuda.mem_get_info()[1]
        # Sizing overwrites this setting, and would take its own result for the launch's next time.
        states = self._schedule().max_mamba_cache_size
        settings = self._schedule().override(max_mamba_cache_size=states)
        # The garbage of loading has been collected once, which takes long for a large model.
        with settings, silence(torch.cuda, "mem_get_info", answer) as hook, silence(gc, "collect"):
            yield
        hook.require_call()

    def room(self, free: int) -> int:
        """The budget of all pools. SGLang gives no figure below zero, so it is asked with more."""
        runner = self._runners[-1]
        sizer = runner.kv_cache_configurator
        with self.given(_PLENTY), replace(type(sizer), "_handle_max_mamba_cache", lambda _, n: n):
            return int(
                sizer._profile_available_bytes(runner.pre_model_load_memory) - _PLENTY + free
            )

    def pools(self, free: int) -> Pools:
        """Raises SGLang's refusal."""
        sizes = []
        for runner in self._runners:
            with self.given(free):
                sizer = runner.kv_cache_configurator
                sizes.append(sizer._resolve_memory_pool_config(runner.pre_model_load_memory))
        return Pools(
            int(min(each.max_total_num_tokens for each in sizes)),
            int(min(each.max_running_requests for each in sizes)),
        )

    def pools_or_none(self, free: int) -> Pools | None:
        try:
            return self.pools(free)
        except Exception as error:
            if not is_verdict_of("sglang", error):
                raise
            return None

    def accepts(self, free: int) -> bool:
        return self.pools_or_none(free) is not None

    def least_room(self, tokens: int, requests: int, slack: int) -> int | None:
        """The budget of pools that hold so much. `slack` is what SGLang keeps back of the free."""

        def holds(room: int) -> bool:
            pools = self.pools_or_none(room + slack)
            return pools is not None and pools.tokens >= tokens and pools.requests >= requests

        if not holds(_PLENTY):
            return None
        refused, accepted = _LEAST_ROOM, _PLENTY
        while accepted > refused * _PRECISION_OF_ROOM:
            middle = math.isqrt(refused * accepted)
            refused, accepted = (refused, middle) if holds(middle) else (middle, accepted)
        return accepted

    def least_accepted(self, refused: int) -> int | None:
        """The free memory that it needs. None if no memory would change its refusal."""
        if not self.accepts(_PLENTY):
            return None
        step = 1 << 30
        while not self.accepts(refused + step):
            refused, step = refused + step, step * 4
        accepted = refused + step
        while accepted - refused > _PRECISION:
            middle = (accepted + refused) // 2
            refused, accepted = (refused, middle) if self.accepts(middle) else (middle, accepted)
        return accepted

    def bytes_per_token(self) -> int | None:
        """None with sliding windows, where a token's cost depends on its place."""
        pools = find("model_executor.pool_configurator")
        sizers = (runner.kv_cache_configurator for runner in self._runners)
        plans = list(map(pools.create_memory_pool_configurator, sizers))
        if type(plans[0]) is not pools.DefaultPoolConfigurator:
            return None
        return int(max(plan._cell_size for plan in plans))
