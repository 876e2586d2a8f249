"""The steps of vLLM's `load_model`, one at a time, on tensors with no storage."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

from archreg_worker.meta_tensors import limit_of_meta_tensors
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import described_gpu
from .checkpoint import Checkpoint
from .internals import find, home_of, module_or_none
from .no_storage import HollowOperations, large_tensors_hollow, torch
from .tally import optional_parameters

_LOADERS = "model_executor.model_loader"
_DIRECT_READERS = ("fastsafetensors", "instanttensor")


def _in_dtype_of(model_config: Any) -> Any:
    return find("set_default_torch_dtype", "utils.torch_utils")(model_config.dtype)


def quantises_while_loading(model: Any) -> bool:
    return bool(find("_has_online_quant", f"{_LOADERS}.base_loader")(model))


def _loader_for(load_config: Any) -> Any:
    """vLLM's loader, without the ways to read faster that would go round the stand-in files."""
    name = load_config.load_format
    kind = find("_LOAD_FORMAT_TO_MODEL_LOADER", _LOADERS).get(name)
    if kind not in (None, find("DefaultModelLoader", _LOADERS)) or name in _DIRECT_READERS:
        raise NotJudgedError(f"the loader {name} reads the weights in a way of its own")
    loader = find("get_model_loader", _LOADERS)(copy.deepcopy(load_config))
    loader.load_config.model_loader_extra_config.pop("enable_multithread_load", None)
    loader.load_config.safetensors_load_strategy = "lazy"
    loader.load_config.use_tqdm_on_load = False
    return loader


class Loading:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self.operations = HollowOperations()
        self.checkpoint = Checkpoint(rehearsal, self.operations)
        self._is_processing_whole = True

    def build(self, config: Any, model_config: Any, prefix: str = "") -> Any:
        initialize = find("initialize_model", f"{_LOADERS}.utils")
        with _in_dtype_of(model_config), self.operations, torch.device("meta"):  # noqa: SIM117
            with large_tensors_hollow():
                return initialize(config, model_config=model_config, prefix=prefix)

    @contextlib.contextmanager
    def without_values(self) -> Iterator[None]:
        """For code that would have real weights to look at."""
        operations = self.operations
        before, operations.may_invent_values = operations.may_invent_values, True
        operations.has_invented_values = False
        try:
            with contextlib.ExitStack() as modes:
                if not before:
                    modes.enter_context(operations)
                    modes.enter_context(large_tensors_hollow())
                yield
        except Exception as error:
            if operations.has_invented_values and not isinstance(error, NotJudgedError):
                raise NotJudgedError("the loader looks at the values of the weights") from error
            raise
        finally:
            operations.may_invent_values = before

    def load(self, model: Any, model_config: Any, load_config: Any, is_whole: bool) -> set[str]:
        """Gives the parameters that vLLM holds to be loaded, or to need no loading."""
        loader = _loader_for(load_config)
        claimed: set[str] = set()
        load_weights = model.load_weights

        def load_and_note(weights: Any) -> Any:
            names = load_weights(weights)
            claimed.update(names or ())
            return names

        self.checkpoint.forget()
        model.load_weights = load_and_note
        try:
            with _in_dtype_of(model_config), self.without_values():
                loader.load_weights(model, model_config)
        except Exception as error:
            if limit_of_meta_tensors(error) is None:
                self.checkpoint.report_refused_tensor(error, model, is_whole)
            raise
        finally:
            del model.load_weights
        return optional_parameters(loader, model, claimed)

    def tie_again(self, model: Any, model_config: Any) -> None:
        """A checkpoint may hold a tied head twice, and vLLM then keeps only one."""
        if tying := module_or_none(f"vllm.{_LOADERS}.weight_tying"):
            with self.without_values():
                tying.maybe_retie_word_embeddings(model, model_config)

    def process(self, model: Any, model_config: Any) -> bool:
        """Turns the weights into the kernels' layouts. Says whether every layer got that far."""
        utilities = home_of("device_loading_context", f"{_LOADERS}.utils")
        utilities.device_loading_context = self._as_far_as_it_runs
        self._is_processing_whole = True
        with _in_dtype_of(model_config), self._as_far_as_it_runs():
            if quantises_while_loading(model):
                find("finalize_layerwise_processing", f"{_LOADERS}.reload")(model, model_config)
            utilities.process_weights_after_loading(model, model_config, torch.device("meta"))
        return self._is_processing_whole

    @contextlib.contextmanager
    def _as_far_as_it_runs(self, module: Any = None, *_: object) -> Iterator[Any]:
        """Most layers end in a kernel that repacks real values. The checks before it still count."""
        is_self_contained = module is not None and not any(module.children())
        try:
            with described_gpu.without_device(), self.without_values():
                yield module
        except Exception as error:
            # A step that uses other layers may fail only because those were left half done.
            is_fair = is_self_contained or self._is_processing_whole
            if getattr(error, "is_refusal", False) or (
                is_fair and limit_of_meta_tensors(error) is None
            ):
                vars(error)["is_refusal"] = True
                raise
            self._is_processing_whole = False
