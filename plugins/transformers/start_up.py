"""The rehearsal: what a user's calls of from_pretrained would do with a folder."""

from __future__ import annotations

import contextlib
import importlib
import os
from typing import Any

from archreg_worker.meta_tensors import has_tokenizer
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from .auto_tables import AutoTables
from .limits import judging
from .loading import WatchedLoad
from .serve_command import ServeCommand

_PROCESSOR_FILES = {
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
}
_SHARED_MODULES = (
    "transformers.modeling_utils",
    "transformers.modeling_layers",
    "transformers.models.auto.processing_auto",
    "transformers.models.auto.tokenization_auto",
    "torch._dynamo",  # PyTorch imports it at the first operation on a storage-less tensor.
)


def import_shared_modules() -> None:
    for name in _SHARED_MODULES:
        importlib.import_module(name)


def rehearse(rehearsal: Rehearsal, tables: AutoTables) -> None:
    transformers: Any = importlib.import_module("transformers")
    folder, is_trusted = rehearsal.model, rehearsal.trusts_remote_code
    with judging(rehearsal, "config"):
        server = ServeCommand(rehearsal) if rehearsal.arguments else None
        is_trusted = server.trusts_remote_code if server else is_trusted
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=is_trusted)

    # What the tokenizer needs of a network or a device has no bearing on the later stages.
    with contextlib.suppress(NotJudgedError):
        _load_tokenizer(rehearsal, config, server, is_trusted)

    def load_model() -> Any:
        if server:
            return server.load_model()
        model_class = tables.class_for(config, is_trusted)
        return model_class.from_pretrained(folder, trust_remote_code=is_trusted)

    WatchedLoad(rehearsal, knows_dtype=bool(getattr(config, "dtype", None))).run(load_model)
    if server:
        server.judge_device()


def _takes_prepared_input(transformers: Any, config: Any) -> bool:
    """Some models, such as those of time series, take their numbers as they are."""
    kinds = ("TOKENIZER", "PROCESSOR", "IMAGE_PROCESSOR", "FEATURE_EXTRACTOR")
    return "vocab" in str(config.to_dict()) or any(
        type(config) in getattr(transformers, f"{kind}_MAPPING") for kind in kinds
    )


def _load_tokenizer(
    rehearsal: Rehearsal, config: Any, server: ServeCommand | None, is_trusted: bool
) -> None:
    transformers: Any = importlib.import_module("transformers")
    folder = rehearsal.model
    has_vocabulary = has_tokenizer(folder)
    has_processor = not _PROCESSOR_FILES.isdisjoint(os.listdir(folder))
    if not has_vocabulary and not has_processor:
        if server or _takes_prepared_input(transformers, config):
            rehearsal.skip("tokenizer", "the folder has no tokenizer")
        else:
            rehearsal.waive("tokenizer", "this kind of model has no tokenizer or processor")
        return
    if not has_vocabulary and type(config) in transformers.TOKENIZER_MAPPING:
        # Some types have a tokenizer for one head only, and their other checkpoints need none.
        try:
            transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=is_trusted)
        except Exception:
            rehearsal.skip("tokenizer", "the folder has a processor, but not its tokenizer")
            return
    with judging(rehearsal, "tokenizer"):
        if server:
            server.load_processor()
            return
        if has_vocabulary:
            transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=is_trusted)
        if has_processor:
            transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=is_trusted)
