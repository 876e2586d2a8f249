"""transformers' own figures for memory. The verdict is in by now, so what fails is left out."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any

from archreg_worker.patches import wrap
from archreg_worker.rehearsal import Rehearsal


class _ForecastHolds(Exception):
    """Ends a forward pass early."""


def report(rehearsal: Rehearsal, model: Any) -> None:
    with contextlib.suppress(Exception):
        _tie_weights(model, rehearsal.model)
        rehearsal.report_memory(weights_bytes=model.get_memory_footprint(), devices=1)
        if model.can_generate() and not model.config.is_encoder_decoder:
            rehearsal.report_memory(kv_bytes_per_token=_cache_bytes_per_token(model) or None)


def _tie_weights(model: Any, folder: str) -> None:
    """The loader ties two stored tensors if their values are equal, which only a guess can tell.

    Some classes ask for a tie whatever the config says, so the config's own word is the guess.
    """
    written, _ = model.config.get_config_dict(folder)
    head = model.get_output_embeddings() if written.get("tie_word_embeddings") is False else None
    weight = getattr(head, "weight", None)
    model.tie_weights(recompute_mapping=False)
    if head is not None and weight is not None:
        head.weight = weight


def _bytes_by_layer(cache: Any) -> list[int]:
    return [
        0 if getattr(layer, "keys", None) is None else layer.keys.nbytes + layer.values.nbytes
        for layer in cache.layers
    ]


def _forecast(transformers: Any, model: Any) -> list[int]:
    """The cache that the engine would set aside for one token, going by the config alone."""
    try:
        cache = transformers.StaticCache(config=model.config, max_cache_len=1)
        cache.early_initialization(1, *model._get_static_cache_init_shape(), model.dtype, "meta")
    except Exception:
        return []
    return _bytes_by_layer(cache)


def _cache_bytes_per_token(model: Any) -> int:
    """The forecast is wrong for some families, and a whole pass over one token takes seconds.

    So the pass goes on only if the first layer that it fills does not bear the forecast out.
    """
    torch: Any = importlib.import_module("torch")
    transformers: Any = importlib.import_module("transformers")
    forecast = _forecast(transformers, model)
    if getattr(model, "is_quantized", False):  # A pass would unpack the weights.
        return sum(forecast)
    cache = transformers.DynamicCache(config=model.config)

    def update_and_compare(update: Any, *args: Any, **kwargs: Any) -> Any:
        states = update(*args, **kwargs)
        filled = zip(_bytes_by_layer(cache), forecast)
        if forecast and all(size in (0, foreseen) for size, foreseen in filled):
            raise _ForecastHolds
        forecast.clear()
        return states

    wrap(cache, "update", update_and_compare)
    token = torch.zeros((1, 1), dtype=torch.long, device="meta")
    try:
        model(input_ids=token, past_key_values=cache, use_cache=True)
    except Exception:
        return sum(forecast)
    return sum(_bytes_by_layer(cache))
