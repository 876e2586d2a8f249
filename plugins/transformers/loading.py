"""Follows one call of from_pretrained through its build and its weights."""

from __future__ import annotations

import contextlib
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from archreg_worker.meta_tensors import WeightlessFiles, has_weights, staying_weightless
from archreg_worker.patches import Patch, silence, wrap
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage

from . import findings, memory
from .limits import judging


class _NothingToLoad(BaseException):
    """Ends from_pretrained after the build. No handler of the engine's catches it."""


class WatchedLoad:
    """from_pretrained checks the quantisation, picks the files, builds and loads, in that order."""

    def __init__(self, rehearsal: Rehearsal, knows_dtype: bool) -> None:
        self._rehearsal = rehearsal
        self._knows_dtype = knows_dtype
        self._hooks = contextlib.ExitStack()
        self._stage = contextlib.ExitStack()
        # No stage may pass before the build has, so until then a refusal finds its stage here.
        self._stage_to_blame: Stage | None = "build"
        self._has_files = True
        self._model: Any = None
        self._shapes: dict[str, Any] = {}

    def run(self, load_model: Callable[[], Any]) -> None:
        with self._hooks, self._stage:
            try:
                steps = self._install_hooks()
                files = WeightlessFiles(self._rehearsal)
                load_model()
                if self._model is None:
                    raise NotJudgedError("the model's class loads its weights in a way of its own")
            except _NothingToLoad:
                pass
            except Exception:
                if self._stage_to_blame:
                    self._stage.enter_context(judging(self._rehearsal, self._stage_to_blame))
                raise
        if self._has_files or self._knows_dtype:
            memory.report(self._rehearsal, self._model)
        if self._has_files:
            with self._rehearsal.stage("weights"):
                for step in steps:
                    step.require_call()
                files.require_use()

    def _install_hooks(self) -> list[Patch]:
        """Gives those that every load must pass through."""
        module: Any = importlib.import_module("transformers.modeling_utils")
        base = module.PreTrainedModel
        self._hook(module, "check_and_set_device_map", self._place_nothing)
        # The hub's kernels are downloads for a real device, and a start does without them.
        self._hooks.enter_context(silence(base, "set_use_kernels"))
        return [
            self._hook(module, "_get_resolved_checkpoint_files", self._pick_files),
            self._hook(base, "get_init_context", self._begin_build),
            self._hook(base, "_load_pretrained_model", self._load_weights),
            self._hook(base, "_finalize_model_loading", self._finish_weights),
        ]

    def _hook(self, owner: Any, name: str, hook: Callable[..., Any]) -> Patch:
        """The hook gets the real call, ready to be made, and its arguments by name."""

        def by_name(real: Any, /, *args: Any, **kwargs: Any) -> Any:
            named = inspect.signature(real).bind(*args, **kwargs).arguments
            return hook(lambda: real(*args, **kwargs), **named)

        return self._hooks.enter_context(wrap(owner, name, by_name))

    def _place_nothing(self, check: Callable[[], Any], **_: Any) -> None:
        """The engine judges the device map, but following it would allocate memory."""
        check()

    def _pick_files(self, pick: Callable[[], Any], **_: Any) -> Any:
        if self._stage_to_blame is None:  # A constructor is loading some other model.
            raise NotJudgedError("the model loads another model while it is built")
        if has_weights(self._rehearsal.model):
            self._stage_to_blame = "weights"
            return pick()
        self._rehearsal.skip("weights", "the folder has no weights")
        self._has_files = False
        # Where the config has no dtype, the engine looks here before it opens a file.
        return None, {"dtype": "float32"}

    def _begin_build(self, make_context: Callable[[], Any], cls: Any, **_: Any) -> Any:
        if self._stage_to_blame is not None:
            self._stage_to_blame = None
            if cls.__module__.startswith("transformers."):
                self._rehearsal.report_architecture(cls.__name__)
            self._stage.enter_context(judging(self._rehearsal, "build"))
        return make_context()

    def _load_weights(self, load: Callable[[], Any], model: Any, **_: Any) -> Any:
        self._model = model
        self._stage.close()
        if not self._has_files:
            raise _NothingToLoad
        self._shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
        self._stage.enter_context(judging(self._rehearsal, "weights"))
        self._stage.enter_context(staying_weightless())
        return load()

    def _finish_weights(
        self, finish: Callable[[], Any], load_config: Any, loading_info: Any, **_: Any
    ) -> Any:
        findings.raise_limit_of_conversions(loading_info)
        try:
            return finish()
        finally:
            findings.report_tensors(self._rehearsal, self._shapes, loading_info)
            if load_config.hf_quantizer is not None:
                findings.report_unchecked_shapes(
                    self._rehearsal, self._shapes, self._model, load_config.hf_quantizer
                )
