"""The tokenizer stage: what vLLM's API server sets up to turn requests into tokens."""

from __future__ import annotations

import os
import traceback
from dataclasses import dataclass
from typing import Any, NoReturn

from archreg_worker.evidence import chain_of
from archreg_worker.meta_tensors import has_tokenizer, has_weights
from archreg_worker.patches import module_or_none, silence, wrap
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import versions
from .internals import home_of

_PROCESSOR_CODE = ("vllm/transformers_utils/processor.py", "transformers/processing_utils.py")


@dataclass(frozen=True)
class Frontend:
    config: Any
    tokenizer: Any = None
    renderer: Any = None


class _AbsentTokenizer:
    """Many a model's constructor only keeps the tokenizer for later."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise NotJudgedError("this model is built with its tokenizer, which is absent")


def withhold_tokenizer() -> None:
    """transformers would make up an empty tokenizer, and the model be blamed for what it lacks."""
    silence(home_of("cached_get_tokenizer"), "cached_get_tokenizer", _AbsentTokenizer())


def lacks_processor(folder: str) -> bool:
    """A folder with weights and a tokenizer is meant to be whole, so vLLM's refusal stands."""
    has_processor = any(name.endswith("processor_config.json") for name in os.listdir(folder))
    return not has_processor and not (has_weights(folder) and has_tokenizer(folder))


def do_without_processor() -> None:
    """vLLM would load it only to learn whether the launch has turned off all its kinds of input."""
    versions.take_multimodal_inputs_for_granted()


def came_from_processor(error: BaseException) -> bool:
    frames = (frame for each in chain_of(error) for frame in traceback.walk_tb(each.__traceback__))
    return any(frame.f_code.co_filename.endswith(_PROCESSOR_CODE) for frame, _ in frames)


def _load_tokenizer(rehearsal: Rehearsal, config: Any) -> Any:
    try:
        return versions.servers_tokenizer(config)
    except Exception as error:
        # The JSON parsers do not say which file they were given.
        if broken := _first_broken_json(config.model_config.tokenizer, error):
            rehearsal.note("file", broken)
        raise


def _first_broken_json(folder: str, error: BaseException) -> str:
    texts = {getattr(each, "doc", None) for each in chain_of(error)} - {None}
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        path = os.path.join(folder, name)
        if texts and name.endswith(".json") and os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                if file.read() in texts:
                    return path
    # The tokenizers library raises plain exceptions, and reads only this file.
    path = os.path.join(folder, "tokenizer.json")
    return path if type(error) is Exception and os.path.isfile(path) else ""


def _spare_tokenizer_copies(rehearsal: Rehearsal) -> None:
    """vLLM spends seconds on one for each thread. Only a model's own class may fail at that."""

    def pool(real: Any, tokenizer: Any, *_: object, **__: object) -> Any:
        return real(tokenizer) if rehearsal.trusts_remote_code else tokenizer

    for name in ("base", "hf"):
        if module := module_or_none(f"vllm.renderers.{name}"):
            wrap(module, "maybe_make_thread_pool", pool, optional=True)


def set_up(rehearsal: Rehearsal, config: Any) -> Frontend:
    """This also loads a multimodal model's processor."""
    tokenizer = _load_tokenizer(rehearsal, config)
    _spare_tokenizer_copies(rehearsal)
    renderer = versions.make_input_processor(config, tokenizer)
    return Frontend(config, versions.plain_tokenizer(tokenizer), renderer)
