"""The changes that the figures show to leave room enough. Nothing here runs vLLM.

Each estimate errs toward less room, so that the first proposal starts.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator

_MIB, _GIB = 1 << 20, 1 << 30
_CUSHION = 128 * _MIB
_WITH_SPARE_BLOCKS = 1.02
_HIGHEST_SHARE = 0.97
_FEWEST_SEQUENCES, _FEWEST_TOKENS = 16, 1024
_FAIR_CONTEXT, _SHORT_CONTEXT, _CONTEXT_STEP = 4096, 1024, 256
_CACHE_FLAG, _CACHE_VARIABLE = "--kv-cache-memory-bytes", "VLLM_CPU_KVCACHE_SPACE"
_USUAL_CPU_CACHE = 4 * _GIB
_GPUS_OF_A_HOST = 8
_FOR_COLLECTIVES = 4 * _GIB


@dataclasses.dataclass(frozen=True)
class Cache:
    """What the launch's context asks of the KV cache."""

    context: int
    bytes_for: Callable[[int], int]  # Of one request with that many tokens.
    longest_in: Callable[[int], int]  # The context that so many bytes hold.
    state_block: int = 0  # A hybrid model needs one for each request that may run at once.

    def need(self, context: int) -> int:
        return math.ceil(self.bytes_for(context) * _WITH_SPARE_BLOCKS)

    def shortened_to(self, room: int) -> int:
        longest = self.longest_in(int(room / _WITH_SPARE_BLOCKS)) if room > 0 else 0
        return longest if longest >= self.context else longest // _CONTEXT_STEP * _CONTEXT_STEP


@dataclasses.dataclass(frozen=True)
class Batch:
    """The dummy batch. Its peak is the highest of its steps."""

    sequences: int
    tokens: int
    forward: int
    sampler: int
    encoder: int = 0
    unseen_encoder: int = 0  # These two may or may not happen.
    compiler: int = 0
    holds_context: bool = False  # Without chunks, a batch must take a whole request.

    @property
    def counted(self) -> int:
        return max(self.forward, self.sampler, self.encoder)

    @property
    def doubt(self) -> int:
        return max(self.unseen_encoder - self.counted, self.compiler - self.counted, 0) // 2

    def within(self, peak: int) -> Batch:
        def lowered(count: int, cost: int, fewest: int) -> int:
            if cost <= peak:
                return count
            return min(count, max(1 << max(count * peak // cost, 1).bit_length() - 1, fewest))

        tokens = lowered(self.tokens, self.forward, _FEWEST_TOKENS)
        sequences = min(lowered(self.sequences, self.sampler, _FEWEST_SEQUENCES), tokens)
        return dataclasses.replace(
            self,
            sequences=sequences,
            tokens=tokens,
            forward=self.forward * tokens // self.tokens,
            sampler=self.sampler * sequences // self.sequences,
        )


@dataclasses.dataclass(frozen=True)
class Device:
    """Bytes of the GPU that has least room."""

    total: int
    usable: int  # The launch's share, or its cache if that is given.
    room: int  # For the cache, as expected.
    error: int
    spare: int  # By how much `usable` can safely grow. Below 0, by how much it must shrink.
    batch: Batch
    is_cache_given: bool = False
    is_extensible: bool = False  # The cache is sized after the warm-up, which so cannot run out.
    graphs: int = 0
    charged_graphs: int = 0  # The part of them by which the room is less.


@dataclasses.dataclass(frozen=True)
class Weights:
    total: int
    quantisable: int = 0  # Those of 16 bits that this version can halve as it loads them.
    ranks: int = 1
    gpus: int | None = None  # None stands for as many as a launch asks for.


def _size(count: int) -> str:
    return f"{count // _GIB}G" if count % _GIB == 0 else f"{count // _MIB}M"


def _rounded(count: int, rounding: Callable[[float], int]) -> int:
    unit = _GIB if count >= 8 * _GIB else 64 * _MIB
    return rounding(count / unit) * unit


def _with_batch(device: Device, batch: Batch) -> Device:
    old = device.batch
    saved = old.counted + old.doubt - batch.counted - batch.doubt
    other_errors = math.sqrt(max(device.error**2 - old.doubt**2, 0))
    warm_up = max(old.forward, old.sampler) - max(batch.forward, batch.sampler)
    device = dataclasses.replace(device, batch=batch)
    if device.is_cache_given:
        return dataclasses.replace(device, spare=device.spare + warm_up)
    # What a batch leaves goes to the cache, and is then not there for the warm-up.
    taken = 0 if device.is_extensible else saved - warm_up - (old.doubt - batch.doubt)
    return dataclasses.replace(
        device,
        room=device.room + saved,
        error=int(math.hypot(other_errors, batch.doubt)),
        spare=device.spare - taken,
    )


def _with_room(device: Device, saved: int) -> Device:
    if device.is_cache_given:
        return dataclasses.replace(device, spare=device.spare + saved)
    return dataclasses.replace(device, room=device.room + saved)


def _resized(device: Device, need: int) -> tuple[str, int]:
    """The least change of the share, or of a given cache, toward that need; and the room then."""
    room = device.room - device.error - (0 if device.is_cache_given else _CUSHION)
    most = device.spare if device.spare >= 0 else device.spare - _CUSHION
    if room >= need and most >= 0:
        return "", room
    if device.is_cache_given:
        size = min(_rounded(max(need, room), math.ceil), _rounded(room + most, math.floor))
        return (f"{_CACHE_FLAG} {_size(size)}", size) if size > 0 else ("", 0)

    def hundredths(growth: int) -> float:
        return 100 * (device.usable + growth) / device.total

    highest = min(math.floor(hundredths(most)), round(100 * _HIGHEST_SHARE))
    share = min(math.ceil(hundredths(max(need - room + _GIB, 0))), highest)
    growth = share * device.total // 100 - device.usable
    if growth <= 0 <= most:
        return "", room
    return f"--gpu-memory-utilization {share / 100}", room + growth


def _plan(device: Device, given: Batch, cache: Cache, least_context: int) -> str | None:
    """The change that holds a context of at least so many tokens, if the device has one."""
    batch = device.batch
    context = min(cache.context, batch.tokens) if batch.holds_context else cache.context
    state = cache.state_block if device.graphs else 0
    states = state * (min(batch.sequences, _FEWEST_SEQUENCES) + 1)
    sizing, room = _resized(device, max(cache.need(context), states))
    if context < least_context or room < max(cache.need(least_context), states, 1):
        return None
    if room < cache.need(context):
        context = cache.shortened_to(room)
    sequences = batch.sequences
    if state and (most := room // state - 1) < sequences:
        sequences = most // 8 * 8 or most
    words = [sizing]
    words += [f"--max-model-len {context}"] * (context < cache.context)
    words += [f"--max-num-seqs {sequences}"] * (sequences < given.sequences)
    words += [f"--max-num-batched-tokens {batch.tokens}"] * (batch.tokens < given.tokens)
    return " ".join(filter(None, words))


def _leaner(device: Device, may_be_eager: bool) -> Iterator[tuple[str, Device]]:
    """The launch as it is, and then with ever less beside the weights and the cache."""
    peak = max(device.batch.forward, device.batch.sampler)
    batches = dict.fromkeys(device.batch.within(peak >> halvings) for halvings in range(9))
    ladder = [_with_batch(device, batch) for batch in batches]
    yield from (("", each) for each in ladder)
    if may_be_eager and device.graphs:
        for each in ladder:
            eager = _with_batch(each, dataclasses.replace(each.batch, compiler=0))
            uncharged = 0 if each.is_extensible else each.graphs - each.charged_graphs
            eager = dataclasses.replace(eager, graphs=0, spare=eager.spare + uncharged)
            yield "--enforce-eager", _with_room(eager, each.charged_graphs)


def _mildest(device: Device, given: Batch, cache: Cache, context: int) -> str | None:
    """A launch that keeps its whole context keeps its graphs too, unless the context is short."""
    for words, leaner in _leaner(device, may_be_eager=context <= _FAIR_CONTEXT):
        if (plan := _plan(leaner, given, cache, context)) is not None:
            return f"{plan} {words}".strip()
    return None


def _contexts(cache: Cache) -> list[int]:
    shorter = (each for each in (_FAIR_CONTEXT, _SHORT_CONTEXT) if each < cache.context)
    return [cache.context, *shorter]


def savings(device: Device, cache: Cache) -> list[str]:
    """These leave the model's answers as they are. Those that keep more context come first."""
    plans = (_mildest(device, device.batch, cache, each) for each in _contexts(cache))
    return list(dict.fromkeys(filter(None, plans)))


def resorts(device: Device, cache: Cache, weights: Weights) -> list[str]:
    """These change what the model answers, or slow it down several times."""
    context = min(cache.context, _FAIR_CONTEXT)
    ways = []
    if max(device.batch.encoder, device.batch.unseen_encoder) > 0:
        text_only = dataclasses.replace(device.batch, encoder=0, unseen_encoder=0)
        limits = '--limit-mm-per-prompt {"image":0,"video":0,"audio":0}'
        ways.append((limits, _with_batch(device, text_only)))
    if weights.quantisable:
        ways.append(("--quantization fp8", _with_room(device, weights.quantisable * 47 // 100)))
    ways.extend(_offloading(device, cache.need(context), weights))
    plans = ((words, _mildest(each, device.batch, cache, context)) for words, each in ways)
    return [f"{words} {plan}".strip() for words, plan in plans if plan is not None]


def _offloading(device: Device, need: int, weights: Weights) -> Iterator[tuple[str, Device]]:
    """At most half of the weights, on all GPUs of a host if it takes that."""
    ways = [("", weights.total, device)]
    has_gpus = weights.gpus is None or weights.gpus >= _GPUS_OF_A_HOST
    if has_gpus and weights.ranks < _GPUS_OF_A_HOST:
        part = weights.total * weights.ranks * 103 // (100 * _GPUS_OF_A_HOST)
        split = f"--tensor-parallel-size {_GPUS_OF_A_HOST} !--pipeline-parallel-size "
        ways.append((split, part, _with_room(device, weights.total - part - _FOR_COLLECTIVES)))
    for words, held, each in ways:
        room = each.room - each.error + (each.spare if each.is_cache_given else min(each.spare, 0))
        # Loading passes through more than it keeps.
        gibibytes = math.ceil((need - room) / _GIB) + 1
        if 1 < gibibytes <= held / 2 / _GIB:
            yield f"{words}--cpu-offload-gb {gibibytes}", _with_room(each, gibibytes * _GIB)
            return


def cpu_savings(cache: Cache, most: int, is_all_free: bool, has_variable: bool) -> list[str]:
    """Caches of at most `most` bytes, the largest first. What is free may be unknown."""

    def change(size: int) -> str:
        if has_variable and size % _GIB == 0:
            sizing = f"{_CACHE_VARIABLE}={size // _GIB}"
        else:
            sizing = f"!{_CACHE_VARIABLE} {_CACHE_FLAG} {_size(size)}"
        context = cache.context if size >= whole else cache.shortened_to(size)
        if context == cache.context:
            return sizing
        return f"{sizing} --max-model-len {context}" if context else ""

    def rounded(size: int, rounding: Callable[[float], int]) -> int:
        unit = _GIB if size >= _GIB and rounding(size / _GIB) * _GIB <= most else 64 * _MIB
        return rounding(size / unit) * unit

    whole, fair = cache.need(cache.context), min(cache.context, _FAIR_CONTEXT)
    largest = rounded(most, math.floor)
    usual = largest if is_all_free else rounded(min(_USUAL_CPU_CACHE, most // 4), math.floor)
    needs = (rounded(cache.need(each), math.ceil) for each in (cache.context, fair))
    sizes = sorted({size for size in (usual, *needs) if 0 < size <= most}, reverse=True)
    return list(filter(None, map(change, sizes)))
