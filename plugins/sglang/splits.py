"""Names the split behind a refusal. SGLang's models mostly assert, and say nothing."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator

from archreg_worker.meta_tensors import is_verdict_of
from archreg_worker.rehearsal import Rehearsal

from .blame import ArgumentError, failed_test, flag_of
from .stages import find

_NAMES_OF_SIZES = {
    "ep_size": re.compile(r"ep_size"),
    "tp_size": re.compile(r"tp_(?:world_)?size|world_size|per_partition|partition_size"),
    "pp_size": re.compile(r"pp_size"),
}
_BLOCKS = re.compile(r"(?:up|down)'s weight = (\d+) is not divisible by .* = (\d+)")


def _propose_expert_groups(rehearsal: Rehearsal, message: str, ranks: int, groups: int) -> None:
    """In more groups each expert is cut into fewer parts, which may then hold whole blocks."""
    if found := _BLOCKS.search(message):
        width, block = map(int, found.groups())
        groups *= block // math.gcd(width, block)
        if ranks % groups == 0:
            rehearsal.note("try", f"--ep-size {groups}")


@contextlib.contextmanager
def blaming_splits(rehearsal: Rehearsal) -> Iterator[None]:
    parallel = find("runtime_context", "get_parallel")()
    sizes = {name: getattr(parallel, name) for name in _NAMES_OF_SIZES}
    try:
        yield
    except Exception as error:
        if max(sizes.values()) == 1 or not is_verdict_of("sglang", error):
            raise
        test = failed_test(error)
        for name, pattern in _NAMES_OF_SIZES.items():
            if sizes[name] > 1 and pattern.search(test):
                argument = f"{flag_of(name)} {sizes[name]}"
                rehearsal.note("argument", argument)
                _propose_expert_groups(rehearsal, str(error), sizes["tp_size"], sizes["ep_size"])
                reason = str(error).strip() or f"it needs {test}"
                raise ArgumentError(f"{argument} cannot split this model: {reason}") from error
        raise
