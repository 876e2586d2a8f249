"""Which of an adapter's tensors reached the slots of vLLM's LoRA layers, and whether they fit."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from archreg_worker.pytorch.no_storage import torch
from archreg_worker.pytorch.origins import Origins
from archreg_worker.rehearsal import ChangedEngineError

from .internals import find

HALF = re.compile(r"(?P<module>.*)\.lora_(?:embedding_)?(?P<half>[AB])(?:\.weight)?")
_SLOTS = re.compile(r"(?:\w+_)?lora_[ab]_stacked")
_OVER_VOCABULARY = re.compile(r"lora_embedding_A$|lm_head\.lora_B")


class Slot(NamedTuple):
    layer: Any
    number: int  # A layer that joins several projections has a slot for each.


def tensors_in(held: Any) -> Iterator[Any]:
    return filter(torch.is_tensor, held if isinstance(held, (list, tuple)) else [held])


def slots_reached(manager: Any, origins: Origins) -> dict[str, list[Slot]]:
    """By the tensor's name in the adapter's file."""
    slots = [
        (Slot(layer, number), tensor)
        for layer in manager.modules.values()
        for name, held in vars(layer).items()
        if _SLOTS.fullmatch(name)
        for number, tensor in enumerate(tensors_in(held))
    ]
    if manager.modules and not slots:
        raise ChangedEngineError("its LoRA layers have no lora_a_stacked")
    reached = collections.defaultdict(list)
    for slot, tensor in slots:
        for name in origins.of(tensor):
            reached[name].append(slot)
    return dict(reached)


def _outputs(linear: Any) -> list[int]:
    """Over all ranks. With more ranks than heads of keys, vLLM counts each copy of a head."""
    sizes = list(getattr(linear, "output_sizes", None) or [linear.output_size])
    copies = getattr(linear, "num_kv_head_replicas", 1)
    return [size // copies if number in (1, 2) else size for number, size in enumerate(sizes)]


def _due_width(is_input: bool, slots: list[Slot]) -> int | None:
    layer = slots[0].layer
    linear = getattr(layer, "base_layer", None)
    if not isinstance(linear, find("LinearBase", "model_executor.layers.linear")):
        return None
    if is_input:
        return int(linear.input_size)
    outputs = _outputs(linear)
    if len(layer.lora_b_stacked) == 1:
        return sum(outputs)
    numbers = {slot.number for slot in slots}
    return sum(outputs[n] for n in numbers) if len(layer.lora_b_stacked) == len(outputs) else None


def due_shape(
    name: str, found: list[int], slots: list[Slot], base_shapes: Mapping[str, list[int]]
) -> list[int]:
    """Its layer's width, with its own rank. It is `found` where the layer does not tell."""
    half = HALF.fullmatch(name)
    if not half or len(found) != 2:
        return found
    is_input = half["half"] == "A"
    # vLLM pads some layers, which their adapters rightly do not fill.
    stored = base_shapes.get(half["module"].removeprefix("base_model.model.") + ".weight", [])
    if len(stored) == 2 and stored[is_input] == found[is_input]:
        return found
    width = _due_width(is_input, slots) or found[is_input]
    return [found[0], width] if is_input else [width, found[1]]


def within_vocabulary(name: str, found: list[int], vocabulary: int) -> list[int]:
    is_over = _OVER_VOCABULARY.search(name)
    return [min(size, vocabulary) for size in found] if is_over else found


def with_rank(name: str, shape: list[int], ranks: list[int]) -> list[int]:
    """`ranks` are those that the adapter states. Experts that share a tensor multiply its rank."""
    half = HALF.fullmatch(name)
    if not half or len(shape) != 2 or half["module"].endswith(("experts", "base_layer")):
        return shape
    is_input = half["half"] == "A"
    if not ranks or shape[not is_input] in ranks:
        return shape
    return [ranks[0], shape[1]] if is_input else [shape[0], ranks[0]]
