"""vLLM's engine core sizes the KV cache, or refuses, given what its workers report."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

from archreg_worker.patches import derive, wrap
from archreg_worker.rehearsal import ChangedEngineError

from . import versions
from .internals import find, home_or_none, using

LAYER_QUESTIONS = ("get_kv_cache_spec", "get_kv_cache_layer_configs")
_AMPLE_BYTES = 1 << 44
_UNPLANNED = "it does not call initialize_from_config"
_ONE_SEQUENCE = "_max_memory_usage_bytes_from_groups"


class Rank(Protocol):
    """A worker for one stage of the pipeline."""

    config: Any

    def call(self, method: str, *arguments: Any, **options: Any) -> Any: ...


class _Stop(BaseException):
    """The core has got as far as was asked."""


def bytes_per_token(layers: dict[str, Any]) -> int:
    """Recurrent state and an encoder's keys do not grow with the tokens."""
    growing = find("AttentionSpec", "v1.kv_cache_interface")
    total = 0.0
    for layer in layers.values():
        # Newer versions tell cross-attention by its manager, and older ones by its spec.
        spec, kind = getattr(layer, "spec", layer), getattr(layer, "manager_cls", type(layer))
        if isinstance(spec, growing) and not kind.__name__.startswith(("Cross", "EncoderOnly")):
            total += spec.page_size_bytes / spec.block_size
    return round(total)


class CacheSizing:
    def __init__(self, ranks: Sequence[Rank]) -> None:
        self.config = ranks[0].config
        self.layers: list[dict[str, Any]] = []
        self.sequence_bytes = 0  # For the context of the last run.
        self.plans: list[Any] = []  # vLLM's KVCacheConfig for each stage.
        self._ranks = ranks
        self._was_refused = False

    def prepare(self) -> bool:
        """Runs the core up to its question about memory. Says whether it has one."""

        def stop() -> list[int]:
            raise _Stop

        self._run(stop, allocates=False)
        return any(self.layers)

    def decide(self, rooms: Sequence[int]) -> None:
        """Goes on to allocate the cache and to warm up. It changes the workers for good."""
        self._run(lambda: list(rooms), allocates=True)

    def plan(self, rooms: Sequence[int]) -> None:
        """Stops where the workers would allocate the cache."""
        self._run(lambda: list(rooms), allocates=False)

    @contextlib.contextmanager
    def with_context(self, length: int) -> Iterator[None]:
        """As if the launch gave this --max-model-len, of which -1 is `auto`."""
        model = self.config.model_config
        settings, outcome = dict(vars(model)), (self.sequence_bytes, self._was_refused)
        model.original_max_model_len = length
        model.max_model_len = length if length > 0 else model.max_model_len
        try:
            yield
        finally:
            vars(model).update(settings)
            self.sequence_bytes, self._was_refused = outcome

    def longest_context(self, rooms: Sequence[int], most: int) -> int:
        """The longest, up to `most`, for which the core makes a plan."""

        def has_plan(length: int) -> bool:
            with contextlib.suppress(ValueError), self.with_context(length):
                self.plan(rooms)
                return True
            return False

        fits, fails = (most, most) if has_plan(most) else (0, most)
        while fails - fits > 1:
            middle = (fits + fails) // 2
            fits, fails = (middle, fails) if has_plan(middle) else (fits, middle)
        return fits

    def bytes_for(self, length: int) -> int:
        """What one request of so many tokens needs."""
        with self.with_context(length):
            self.plan([_AMPLE_BYTES] * len(self._ranks))
            return self.sequence_bytes

    def has_state(self) -> bool:
        specs = (getattr(each, "spec", each) for stage in self.layers for each in stage.values())
        return any("Mamba" in type(spec).__name__ for spec in specs)

    def bytes_per_block(self) -> int:
        """Of the stage that needs most."""
        return max(
            (versions.cache_bytes(plan) // plan.num_blocks for plan in self.plans), default=1
        )

    def tokens(self, room: int) -> int:
        """What the cache holds, as vLLM logs it. After a refusal, what the room would hold."""
        if self._was_refused or not self.plans or not self.plans[0].kv_cache_groups:
            return max(room, 0) // max(*map(bytes_per_token, self.layers), 1, 1)
        if told := getattr(self.config.cache_config, "kv_cache_size_tokens", None):
            return int(told)
        plan = self.plans[0]
        sizes = [
            getattr(group, "kv_cache_spec", group).block_size for group in plan.kv_cache_groups
        ]
        parallel = getattr(self.config.parallel_config, "decode_context_parallel_size", 1)
        return int(plan.num_blocks // len(sizes) * min(sizes) * parallel)

    def _run(self, rooms: Callable[[], list[int]], allocates: bool) -> None:
        def ask(_: object, method: str, args: Any = (), kwargs: Any = None, **__: object) -> Any:
            if method == "determine_available_memory":
                return rooms()
            return self._ask_ranks(method, args, kwargs or {}, allocates)

        members = {"collective_rpc": ask, "_init_executor": lambda _: None}
        kind = derive(find("Executor", "v1.executor.abstract"), members, check_health=id)
        executor = kind(self.config)
        core = SimpleNamespace(
            model_executor=executor, collective_rpc=executor.collective_rpc, vllm_config=self.config
        )
        self.plans = []
        with contextlib.suppress(_Stop), self._noting_one_sequence(), using(self.config):
            find("EngineCore", "v1.engine.core")._initialize_kv_caches(core, self.config)
            if not self.plans:
                raise ChangedEngineError(_UNPLANNED)

    def _ask_ranks(self, method: str, args: Any, kwargs: Any, allocates: bool) -> list[Any]:
        if method == "initialize_from_config":
            self.plans = list(args[0])
            if not allocates:
                raise _Stop
            return [rank.call(method, plan) for rank, plan in zip(self._ranks, self.plans)]
        if method == "compile_or_warm_up_model" and not self.plans:
            raise ChangedEngineError(_UNPLANNED)
        if method == "update_max_model_len" and not allocates:
            return []
        answers = [rank.call(method, *args, **kwargs) for rank in self._ranks]
        if method in LAYER_QUESTIONS:
            self.layers = answers
        if method == "compile_or_warm_up_model":
            return [each for each in answers if each is not None]
        return answers

    @contextlib.contextmanager
    def _noting_one_sequence(self) -> Iterator[None]:
        """Older versions add their layers up. Newer ones work it out for each group of layers."""
        model = self.config.model_config
        needs: dict[int, int] = collections.defaultdict(int)

        def note(real: Any, *arguments: Any) -> int:
            need = int(real(*arguments))
            needs[model.max_model_len] = max(need, needs[model.max_model_len])
            return need

        def total(layers: dict[str, Any]) -> int:
            return sum(spec.max_memory_usage_bytes(self.config) for spec in layers.values())

        planning, length = home_or_none(_ONE_SEQUENCE), model.max_model_len
        try:
            with wrap(planning, _ONE_SEQUENCE, note) if planning else contextlib.nullcontext():
                yield
        except ValueError:
            self._was_refused = True
            model.max_model_len = length  # Older versions leave their own search's last guess.
            raise
        finally:
            self.sequence_bytes = (
                needs[model.max_model_len] if planning else max(map(total, self.layers), default=0)
            )
