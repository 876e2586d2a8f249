"""Finds the argument behind a refusal, and what may do in its place.

The search for a fix rehearses each proposal, so this makes only the attempts that name a culprit.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from archreg_worker.rehearsal import Rehearsal

_SIZES = ("tensor_parallel_size", "pipeline_parallel_size", "decode_context_parallel_size")
_INDIVISIBLE = re.compile(r"(\d+)\)? (?:is not|must be) divisible by\D*([1-9]\d*)")
_MOST_ATTEMPTS = 6
# People copy these from another model's launch, and vLLM then blames the files.
_WAYS_TO_READ = {
    "config": ("config_format",),
    "tokenizer": ("tokenizer_mode",),
    "weights": ("load_format", "quantization"),
}

# Repeats what was refused, with those options changed. It gives the error, or None if it passes.
Attempt = Callable[..., "Exception | None"]


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _as_typed(name: str, value: object) -> str:
    if isinstance(value, bool):
        return flag_of(name if value else f"no_{name}")
    return f"{flag_of(name)} {value}" if isinstance(value, (str, int, float)) else flag_of(name)


def _shows_uneven_split(error: Exception, ranks: int) -> bool:
    """Either the ranks do not divide a size, or a block divides it and not each rank's part."""
    if match := _INDIVISIBLE.search(str(error)):
        size, divisor = map(int, match.groups())
        return divisor == ranks or size * ranks % divisor == 0
    frames = traceback.extract_tb(error.__traceback__)
    line = frames[-1].line or "" if frames else ""
    return isinstance(error, AssertionError) and bool(re.search(r"tp_size %|% \S*tp_size", line))


def blame_a_split(rehearsal: Rehearsal, error: Exception, config: Any, attempt: Attempt) -> None:
    """For a model that could not be built. Each attempt builds it again."""
    for name in _SIZES:
        size = getattr(config.parallel_config, name, 1)
        is_tensor = name == "tensor_parallel_size"
        if size > 1 and (
            (is_tensor and _shows_uneven_split(error, size)) or attempt(**{name: 1}) is None
        ):
            rehearsal.note("argument", _as_typed(name, size))
            if is_tensor:
                propose_whole_experts(rehearsal, config)
            return


def propose_whole_experts(rehearsal: Rehearsal, config: Any) -> None:
    """An expert that is not divided has no part that is smaller than a block of its scales."""
    model = config.model_config
    sizes = ("num_experts", "num_local_experts", "n_routed_experts")
    if model.quantization and any(getattr(model.hf_text_config, each, 0) for each in sizes):
        rehearsal.note("try", "--enable-expert-parallel")


def blame_an_option(
    rehearsal: Rehearsal, error: Exception, given: Mapping[str, tuple[Any, Any]], attempt: Attempt
) -> None:
    """For a config that was refused. `given` has each option's value, and its default.

    One that the error names need only change the error, since another fault may follow.
    """
    words = set(re.findall(r"\w+", str(error).replace("-", "_").lower()))

    def is_named(name: str) -> bool:
        value = given[name][0]
        is_spelt_out = name.replace("_", " ") in str(error).lower()
        return is_spelt_out or name in words or (isinstance(value, str) and value.lower() in words)

    for name in sorted(given, key=lambda each: not is_named(each))[:_MOST_ATTEMPTS]:
        value, default = given[name]
        other = attempt(**{name: default})
        if other is None or (is_named(name) and str(other) != str(error)):
            rehearsal.note("argument", _as_typed(name, value))
            return


def propose_usual_reading(
    rehearsal: Rehearsal, stage: str, given: Mapping[str, tuple[Any, Any]]
) -> None:
    """Those that name one format, as Mistral's three do, go together."""
    ways = [name for names in _WAYS_TO_READ.values() for name in names if name in given]
    for name in filter(given.__contains__, _WAYS_TO_READ.get(stage, ())):
        alike = (each for each in ways if given[each][0] == given[name][0])
        rehearsal.note("try", " ".join(f"!{flag_of(each)}" for each in alike))
