"""What vLLM's workers do between building their models and asking for a KV cache."""

from __future__ import annotations

import contextlib
from typing import Any

from archreg_worker.meta_tensors import has_weights, is_remote
from archreg_worker.pytorch.no_storage import weights_bytes
from archreg_worker.pytorch.tally import Tally
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage

from . import parts, versions
from .internals import find
from .loading import Loading
from .lora_adapters import LoraAdapters, part_of
from .ranks import ranks_sharing_a_tensor
from .stages import stage


class Workers:
    """One worker for each stage of the pipeline, each in its turn."""

    def __init__(
        self, rehearsal: Rehearsal, loading: Loading, options: Any, loads_weights: bool
    ) -> None:
        self._rehearsal = rehearsal
        self._loading = loading
        self._options = options
        self._loads_weights = loads_weights
        self._tally = Tally(loading.checkpoint, find("LinearBase", "model_executor.layers.linear"))
        self._is_tally_whole = loads_weights
        self._adapters = LoraAdapters(rehearsal, loading.checkpoint, options)

    def load(self, model: Any, config: Any, is_last_stage: bool) -> int:
        """Gives the bytes of the weights, as a build for CPU would hold them."""
        is_quantised_later = versions.quantises_while_loading(model)
        size = weights_bytes([model])
        if self._loads_weights:
            try:
                with stage(self._rehearsal, "weights"):
                    excused = self._loading.load(model, config, config.model_config)
                    self._count(model, config, excused)
                    self._loading.tie_again(model, config.model_config)
                    size = weights_bytes([model])
                    if self._loading.process(model, config.model_config) and is_quantised_later:
                        size = weights_bytes([model])
            except NotJudgedError:
                self._is_tally_whole = False
        with contextlib.suppress(NotJudgedError):
            self._add_adapters(model, config)
        if is_last_stage and parts.has_draft_model(config):
            with contextlib.suppress(NotJudgedError):
                size += self._add_draft(model, config)
        return size

    def report_tensors(self, config: Any) -> None:
        self._rehearsal.note("part", "")  # One that was not judged has left its name.
        if self._is_tally_whole:
            self._tally.report(self._rehearsal, not config.parallel_config.enable_expert_parallel)
        self._adapters.report(config.parallel_config)

    def _count(self, model: Any, config: Any, excused: set[str], owner: str = "") -> None:
        with self._loading.as_loaded(model):
            self._tally.count(model, ranks_sharing_a_tensor(config), excused, owner)

    def _add_adapters(self, model: Any, config: Any) -> None:
        if not (config.lora_config or self._options.lora_modules):
            return
        with stage(self._rehearsal, "build"), self._loading.without_values():
            runner = parts.lora_runner(config, model)
            requests = parts.adapter_requests(self._options, config)
        name: Stage = "weights" if self._loads_weights else "build"
        base_shapes = self._loading.checkpoint.shapes
        for request in requests:
            if is_remote(path := request.lora_path):
                self._rehearsal.leave_unjudged(name, f"the adapter {path} is not on this host")
                continue
            part = part_of(request)
            with contextlib.suppress(NotJudgedError), stage(self._rehearsal, name, part):
                self._adapters.add(runner, request, requests, base_shapes)
            self._rehearsal.note("base", "")

    def _add_draft(self, target: Any, config: Any) -> int:
        """Gives the bytes that it adds."""
        folder = config.speculative_config.draft_model_config.model
        loads_weights = self._loads_weights and has_weights(folder)
        if self._loads_weights and not loads_weights:
            self._rehearsal.skip("weights", "the draft model has no weight files")
        excused: dict[Any, set[str]] = {}

        def load_model(loader: Any, vllm_config: Any, model_config: Any, prefix: str = "") -> Any:
            vllm_config.device_config.device = config.device_config.device
            draft = self._loading.build(vllm_config, model_config, prefix)
            excused[draft] = set()
            if loads_weights:
                excused[draft] = self._loading.load(draft, config, model_config, loader.load_config)
            return draft

        part = "the draft model"
        with stage(self._rehearsal, "weights" if loads_weights else "build", part):
            with self._loading.without_values():
                parts.load_draft(config, target, load_model)
            # Only now does the draft hold the embeddings that it borrows from the target.
            borrowed = set(map(id, target.parameters()))
            for draft, names in excused.items() if loads_weights else ():
                names |= {name for name, each in draft.named_parameters() if id(each) in borrowed}
                self._count(draft, config, names, f" of {part}")
        return weights_bytes([target, *excused]) - weights_bytes([target])
