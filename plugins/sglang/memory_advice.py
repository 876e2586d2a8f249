"""What the search for a fix may try for want of memory."""

from __future__ import annotations

import contextlib
import math
from typing import Any

from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from .blame import flag_of
from .memory_plans import Plan, Planner, Surroundings
from .stages import without_kernels

_GIB = 1 << 30
# SGLang starts with any pool. These are tokens of one request that make it worth starting.
_FAIR_TOKENS, _FEW_TOKENS, _LEAST_TOKENS = 8192, 2048, 256
# An offload leaves so much for the pools, and keeps this share of the weights on the GPU.
_ROOM_AFTER_OFFLOAD, _SHARE_KEPT = 2 * _GIB, 0.15


class Advice:
    def __init__(self, rehearsal: Rehearsal, options: Any, planner: Planner) -> None:
        self._rehearsal, self._options, self._planner = rehearsal, options, planner
        self._loading_excess = 0
        self.roomier = ""

    def on_loading(self, excess: int) -> None:
        """No setting of the pools helps the weights to load."""
        self._loading_excess = excess
        self._resort_to_offload()

    def on_shortage(self, around: Surroundings | None) -> None:
        """`around` is None where no pool fits at all."""
        if self._loading_excess:
            return
        if 10 <= (percent := self._options.mem_fraction_static or 0) < 100:
            self._rehearsal.note("try", f"--mem-fraction-static {percent / 100:g}")
        plans = []
        if around is not None:
            plans = self._plans(around)
        for plan in dict.fromkeys(plans):
            self._rehearsal.note("try", str(plan))
        if plans:
            self._rehearsal.note("argument", flag_of(plans[0].changes[0][0]))
            return
        if not self._planner.is_quantised:
            self._rehearsal.note("resort", "--quantization fp8")
        self._resort_to_offload()
        if around is not None and (least := self._plan(around, _LEAST_TOKENS)):
            self._rehearsal.note("resort", str(least))

    def on_passing(self, around: Surroundings) -> None:
        """SGLang starts with pools that hold less than its settings promise, and `fit` may not."""
        plan = self._plan(around, self._planner.context_length, self._planner.requests)
        self.roomier = str(plan or "")

    def _plans(self, around: Surroundings) -> list[Plan]:
        length, requests = self._planner.context_length, self._planner.requests
        whole = self._plan(around, length)
        all_whole = self._plan(around, length, requests) if whole and requests > 1 else None
        fair = self._plan(around, _FAIR_TOKENS) or self._plan(around, _FEW_TOKENS)
        # A context that the launch does not name is worth no flag that the launch does not have.
        is_worth_it = self._options.context_length is not None or (
            whole is not None
            and all(getattr(self._options, name) is not None for name, _ in whole.changes)
        )
        return sorted(
            filter(None, (all_whole, whole, fair)),
            key=lambda plan: (is_worth_it and plan is fair, len(plan.changes)),
        )

    def _plan(self, around: Surroundings, tokens: int, requests: int = 1) -> Plan | None:
        """A plan that cannot be made changes no verdict."""
        with contextlib.suppress(NotJudgedError), without_kernels("planning"):
            plan = self._planner.plan(around, min(tokens, self._planner.context_length), requests)
            return plan if plan and plan.changes else None
        return None

    def _resort_to_offload(self) -> None:
        free, room, error, whole = self._planner.budget
        lack = max(_ROOM_AFTER_OFFLOAD + error - room, self._loading_excess, _GIB)
        if lack < (whole - free) * (1 - _SHARE_KEPT):
            present = self._options.cpu_offload_gb
            self._rehearsal.note("resort", f"--cpu-offload-gb {present + math.ceil(lack / _GIB)}")
