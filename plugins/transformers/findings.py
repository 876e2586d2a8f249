"""Reports what transformers found in the weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from archreg_worker.meta_tensors import limit_of_meta_tensors
from archreg_worker.rehearsal import Rehearsal


def raise_limit_of_conversions(loading_info: Any) -> None:
    """The loader keeps a failed conversion as text, and later raises an error that hides it."""
    for text in loading_info.conversion_errors.values():
        said = "\n".join(line for line in text.splitlines() if not line.startswith(" "))
        if limit := limit_of_meta_tensors(RuntimeError(said)):
            raise limit


def report_tensors(rehearsal: Rehearsal, shapes: Mapping[str, Any], loading_info: Any) -> None:
    for name, found, expected in sorted(loading_info.mismatched_keys):
        rehearsal.report_tensor("misshapen", name, found, expected)
    for name in sorted(loading_info.conversion_errors):
        rehearsal.report_tensor("refused", name, None, shapes.get(name))
    for name in sorted(loading_info.unexpected_keys):
        rehearsal.report_tensor("unexpected", name)
    # PyTorch itself counts these for training, and older checkpoints lack them.
    missing = (n for n in loading_info.missing_keys if not n.endswith(".num_batches_tracked"))
    rehearsal.report_loaded(len(shapes), missing)


def report_unchecked_shapes(
    rehearsal: Rehearsal, shapes: Mapping[str, Any], model: Any, quantizer: Any
) -> None:
    """Some versions take a quantised model's tensors in any shape, even those not quantised."""
    for name, tensor in model.state_dict().items():
        is_plain = tensor.is_floating_point() and tensor.element_size() > 1
        if (
            is_plain
            and name.endswith((".weight", ".bias"))
            and tensor.shape != shapes.get(name, tensor.shape)
            and not quantizer.param_needs_quantization(model, name)
        ):
            rehearsal.report_tensor("misshapen", name, tensor.shape, shapes[name])
