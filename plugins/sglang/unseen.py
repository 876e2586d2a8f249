"""What a real start takes and no rehearsal can count. README.md has the logs behind each figure."""

from __future__ import annotations

from typing import NamedTuple

_MIB = 1 << 20
_HOPPER = (9, 0)


class Estimate(NamedTuple):
    size: int
    error: int


# MiB that are gone before the weights load: the CUDA context, and the buffers of NCCL and of
# SGLang's own all-reduce. Each row is for launches of up to so many ranks.
_BEFORE_HOPPER = ((1, 450, 250), (2, 600, 400), (None, 900, 700))
_SINCE_HOPPER = ((1, 720, 200), (2, 1400, 600), (4, 1900, 600), (None, 2600, 900))

# Loading also takes the allocator's rounding, and the code of the kernels that it runs.
_LOADING = Estimate(100 * _MIB, 100 * _MIB)
_ERROR_OF_WEIGHTS = 0.005
# How far off what the pools leave may be, where they take all of their budget.
ERROR_OF_POOLS = 150 * _MIB
_ERROR_OF_GRAPHS = 512 * _MIB
# No launch is judged to start whose pools leave less.
LEAST_LEFT = ERROR_OF_POOLS + _ERROR_OF_GRAPHS
_PREFILL_BYTES_PER_TOKEN = 200 << 10


def total_by_nvidia_smi(total: int) -> int:
    """It includes what the driver reserves, which CUDA's total lacks."""
    return total + min(total * 3 // 200, 470 * _MIB)


def before_loading(capability: tuple[int, int], ranks: int) -> Estimate:
    rows = _SINCE_HOPPER if capability >= _HOPPER else _BEFORE_HOPPER
    _, size, error = next(row for row in rows if row[0] is None or ranks <= row[0])
    return Estimate(size * _MIB, error * _MIB)


def while_loading(weights_bytes: int) -> Estimate:
    return Estimate(_LOADING.size, _LOADING.error + int(weights_bytes * _ERROR_OF_WEIGHTS))


def uncounted_prefill(tokens: int) -> int:
    """For a model whose forward pass does not run without its kernels."""
    return tokens * _PREFILL_BYTES_PER_TOKEN


def graphs_and_activations(prefill_bytes: int, reserve_for_graphs_mib: float) -> Estimate:
    """The reserve is SGLang's own figure for what its graphs hold beside a batch's tensors."""
    size = prefill_bytes + int(reserve_for_graphs_mib * _MIB)
    # A batch's tensors may be held twice: by the graphs' own pool, and by the run before them.
    return Estimate(size, prefill_bytes + _ERROR_OF_GRAPHS)


def error_of_uncounted(*, deepep: bool, draft: bool, encoder: bool, workspaces: bool) -> int:
    """For the parts of a warm-up that were not run. No log shows their sizes, so these are wide."""
    return (6144 * deepep + 1024 * (draft + encoder + workspaces)) * _MIB
