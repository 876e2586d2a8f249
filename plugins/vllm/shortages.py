"""The verdict on memory. It stands only if vLLM gives it at both ends of the error."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import pickle
from collections.abc import Callable
from typing import Any, cast

from archreg_worker.pytorch.no_storage import torch
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import versions
from .cache_sizing import CacheSizing, bytes_per_token
from .economies import Cache

# vLLM's words for each, in every version.
_KINDS = {
    "No available memory for the cache blocks": "batch",
    "frontend multimodal GPU decoding reserves": "batch",
    "less than requested memory for kv": "cache",
    "To serve at least one request": "sequence",
    "Cannot auto-fit max_model_len": "sequence",
    "exceeds available Mamba cache blocks": "state_blocks",
    "less than desired GPU memory utilization": "share",
}


@dataclasses.dataclass(frozen=True)
class Shortage:
    kind: str
    words: str
    needed: int
    available: int
    error: int | None = None  # Where it is not that of the room.

    def refuse(self, rehearsal: Rehearsal) -> None:
        rehearsal.note("shortage", self.kind)
        if self.kind not in ("sequence", "state_blocks"):
            rehearsal.report_memory(needed_bytes=self.needed)
        raise ValueError(self.words)


def kind_of_shortage(error: BaseException) -> str:
    return next((kind for words, kind in _KINDS.items() if words in str(error)), "")


def shortage_behind(
    error: ValueError, sizing: CacheSizing, room: int, usable: int, batch: int = 0
) -> Shortage:
    """For an error of the engine core. One that is not about memory is raised again."""
    kind = kind_of_shortage(error)
    if not kind:
        raise error
    if kind == "sequence":
        return Shortage(kind, str(error), sizing.sequence_bytes, room)
    if kind == "state_blocks":
        blocks = sizing.config.scheduler_config.max_num_seqs
        return Shortage(kind, str(error), blocks * sizing.bytes_per_block(), room)
    return Shortage("weights" if room + batch <= 0 else kind, str(error), usable - room, usable)


def report_cache(rehearsal: Rehearsal, sizing: CacheSizing, rooms: list[int]) -> None:
    """`rooms` has what each stage of the pipeline has for its cache."""
    model = sizing.config.model_config
    rehearsal.report_memory(
        context_length=model.max_model_len,
        kv_bytes_per_token=max(map(bytes_per_token, sizing.layers), default=0),
        kv_bytes=sizing.sequence_bytes or None,
        kv_available_bytes=min(rooms),
        kv_tokens=sizing.tokens(min(rooms)),
    )


def report_what_fits(
    rehearsal: Rehearsal, sizing: CacheSizing, rooms: list[int], shortage: Shortage | None
) -> None:
    """`rooms` are the least that the error allows, so that what fits them is known to start."""
    model = sizing.config.model_config
    if shortage is not None and shortage.kind == "state_blocks":
        rehearsal.note("argument", f"--max-num-seqs {sizing.config.scheduler_config.max_num_seqs}")
    if (shortage is not None and shortage.kind != "sequence") or not any(sizing.layers):
        return
    is_fitted = getattr(model, "original_max_model_len", None) == -1 and shortage is None
    most = model.max_model_len
    if not versions.batch_grows_with_context(sizing.config):
        most = max(most, model.get_and_verify_max_len(None))
    longest = model.max_model_len if is_fitted else sizing.longest_context(rooms, most)
    rehearsal.report_memory(max_context_length=longest or None)
    if shortage is not None and versions.given_cache_bytes(sizing.config.cache_config):
        rehearsal.note("argument", "--kv-cache-memory-bytes")
    elif shortage is not None and longest:
        rehearsal.note("argument", f"--max-model-len {model.max_model_len}")


def cache_of(sizing: CacheSizing) -> Cache:
    """Asks the engine core for plans, and so must follow the report of the real one."""
    context, stages = sizing.config.model_config.max_model_len, len(sizing.layers)
    if not any(sizing.layers):
        return Cache(context, lambda _: 0, lambda _: context)
    bytes_for = functools.cache(sizing.bytes_for)
    bytes_for(context)
    return Cache(
        context,
        bytes_for,
        functools.cache(lambda room: sizing.longest_context([room] * stages, context)),
        sizing.bytes_per_block() if sizing.has_state() else 0,
    )


def _in_a_fork(attempt: Callable[[], Shortage | None]) -> Shortage | Exception | None:
    """A worker allocates its cache only once."""
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            torch.set_num_threads(1)  # The parent's pool of threads is not here.
            try:
                outcome: Any = attempt()
            except Exception as error:
                outcome = NotJudgedError(f"{type(error).__name__}: {error}"[:300])
            os.write(sink, pickle.dumps(outcome))
        finally:
            os._exit(0)
    os.close(sink)
    with os.fdopen(source, "rb") as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    if not answer:
        raise MemoryError("a fork of the rehearsal was killed")
    return cast("Shortage | Exception | None", pickle.loads(answer))


def conclude(
    rehearsal: Rehearsal,
    attempt: Callable[[int], Shortage | None],
    report: Callable[[Shortage | None], int],
    propose: Callable[[bool], None],
    limit: NotJudgedError | None = None,
) -> None:
    """`attempt` takes 1 for the worst that the error allows, -1 for the best, and else 0.

    `report` tells the figures of the last attempt, and gives the error. `propose` is told whether
    memory may be short. With a `limit`, not all was counted, so only a refusal is certain.
    """
    worst = _in_a_fork(lambda: attempt(1))
    best = worst and _in_a_fork(lambda: attempt(-1))
    expected = attempt(0)
    if limit is not None and not isinstance(best, Shortage):
        raise limit
    error = report(expected)
    for each in (worst, best):
        if isinstance(each, Exception):
            raise each
    with contextlib.suppress(ValueError, NotJudgedError):  # The verdict stands without a proposal.
        propose(bool(expected or worst))
    if isinstance(best, Shortage):
        (expected or best).refuse(rehearsal)
    elif shortage := expected or worst:
        assert isinstance(shortage, Shortage)
        rehearsal.too_close(shortage.needed, shortage.available, shortage.error or error)
