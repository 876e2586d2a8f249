"""LoRA adapters. SGLang reads them as it starts, but fits one to the model at its first request."""

from __future__ import annotations

import dataclasses
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

from archreg_worker.meta_tensors import limit_of_being_offline, limit_of_meta_tensors
from archreg_worker.patches import wrap
from archreg_worker.pytorch.checkpoint import Checkpoint
from archreg_worker.pytorch.origins import Origins
from archreg_worker.rehearsal import Rehearsal, own_trouble_behind

from .stages import find

_HALF = re.compile(r"(.*)\.lora_(embedding_)?([AB])(?:\.|$)")
_TOWER = re.compile(r"vis(?:ual|ion)|audio|projector")
_Misfits = dict[str, tuple[list[int], list[int]]]


@dataclasses.dataclass
class _Findings:
    """Of one adapter, over all stages of a pipeline."""

    base: str
    names: set[str]  # Of the tensors that its file has.
    used: set[str] = dataclasses.field(default_factory=set)
    misshapen: _Misfits = dataclasses.field(default_factory=dict)
    failure: tuple[str, ...] = ()


def _raise_if_limit(error: BaseException) -> None:
    limit = own_trouble_behind(error) or limit_of_meta_tensors(error)
    if limit := limit or limit_of_being_offline(error):
        raise limit from (None if limit is error else error)


def _due_shape(manager: Any, rank: int, name: str, found: list[int]) -> list[int]:
    """By SGLang's own sizes of the module. It is `found` where those do not tell."""
    half, layer = _HALF.match(name), find("layers.utils", "get_layer_id")(name)
    config, utilities = manager.base_hf_config, find("lora.utils")
    if not half or len(found) != 2 or "expert" in name or (layer or 0) >= config.num_hidden_layers:
        return found
    (target,) = utilities.get_normalized_target_modules([half[1]])
    if layer is None and target not in utilities.EMBEDDING_NAMES:
        return found
    try:
        inputs, outputs = utilities.get_hidden_dim(target, config, manager.base_model, layer or 0)
    except NotImplementedError:
        return found
    if half[3] == "A":
        return [rank, inputs]
    # SGLang knows only the sum of the outputs of projections that it joins.
    return [outputs if half[1].endswith(target) else found[0], rank]


def _misfits(manager: Any, rank: int, shapes: Mapping[str, list[int]]) -> _Misfits:
    due = {name: _due_shape(manager, rank, name, found) for name, found in shapes.items()}
    return {name: (found, due[name]) for name, found in shapes.items() if found != due[name]}


def _joined_halves(adapter: Any) -> dict[str, Any]:
    tensors = (each for layer in adapter.layers for each in layer.weights.items())
    return {name: tensor for name, tensor in tensors if ".lora_B" in name}


def _absent_halves(names: set[str]) -> set[str]:
    """SGLang puts zeros in their place. Sharded trainers have saved files with no tensor at all."""
    halves = filter(None, map(_HALF.match, names))
    pairs = {
        half.string[: half.start(3)] + letter + half.string[half.end(3) :]
        for half in halves
        for letter in "AB"
    }
    return pairs - names if names else {"*.lora_A.weight", "*.lora_B.weight"}


def _may_be_left(name: str) -> bool:
    """PEFT's copies of the base's embeddings, other ranks' experts, and a multimodal tower."""
    is_shared_out = "experts." in name and find("runtime_context", "get_parallel")().moe_ep_size > 1
    return ".base_layer." in name or is_shared_out or bool(_TOWER.search(name))


class Adapters:
    def __init__(self, rehearsal: Rehearsal, checkpoint: Checkpoint) -> None:
        self._rehearsal, self._checkpoint = rehearsal, checkpoint
        self._origins = Origins(checkpoint)
        self._findings: dict[str, _Findings] = {}
        self._shapes: dict[str, dict[str, list[int]]] = {}
        self._failure: BaseException | None = None

    def load(self, init_manager: Callable[[Any], None], runner: Any) -> None:
        """Does one rank's start, and then its part of a first request for each adapter."""
        kind = find("lora.lora_manager", "LoRAManager")
        reading = wrap(kind, "_load_lora_adapter", self._read)
        with reading, wrap(kind, "create_lora_update_result", self._keep_failure):
            init_manager(runner)
        for reference in runner.lora_manager.lora_refs.values():
            reading.require_call()
            self._fetch(runner.lora_manager, reference)

    def report(self) -> None:
        for name, findings in self._findings.items():
            self._name(name, findings.base)
            self._report_misshapen(findings.misshapen)
            if findings.failure and not findings.misshapen:
                self._rehearsal.report_serving("adapter", name, *findings.failure)
            elif not findings.misshapen:
                for tensor in sorted(_absent_halves(findings.names)):
                    self._rehearsal.report_tensor("unloaded", tensor)
                for tensor in sorted(findings.names - findings.used):
                    if not findings.used or not _may_be_left(tensor):
                        self._rehearsal.report_tensor("ignored", tensor)
            self._name("", "")

    def _name(self, name: str, base: str) -> None:
        self._rehearsal.note("part", name and f"the adapter {name}")
        self._rehearsal.note("base", base)

    def _report_misshapen(self, misfits: _Misfits) -> None:
        for name, shapes in misfits.items():
            self._rehearsal.report_tensor("misshapen", name, *shapes)

    def _keep_failure(self, create: Callable[..., Any], manager: Any, **result: Any) -> Any:
        """SGLang keeps only its text, which does not tell a refusal from a limit of archreg's."""
        self._failure = None if result["success"] else sys.exc_info()[1]
        return create(manager, **result)

    def _read(self, read: Callable[..., Any], manager: Any, reference: Any) -> Any:
        name = reference.lora_name
        self._name(name, "")
        self._checkpoint.forget()
        with self._origins:
            result = read(manager, reference)
        if self._failure is not None:
            _raise_if_limit(self._failure)
        config = manager.configs.get(reference.lora_id)
        if config is None:
            return result
        base = str(config.hf_config.get("base_model_name_or_path") or "")
        shapes = self._shapes[name] = dict(self._checkpoint.shapes)
        if result.success:
            self._findings.setdefault(name, _Findings(base, set(shapes)))
            self._name("", "")
        else:
            self._name(name, base)
            self._report_refusal(manager, config.r, shapes)
        return result

    def _report_refusal(self, manager: Any, rank: int, shapes: Mapping[str, list[int]]) -> None:
        if misfits := _misfits(manager, rank, shapes):
            return self._report_misshapen(misfits)
        layer_of = find("layers.utils", "get_layer_id")
        for name, shape in shapes.items():
            if (layer_of(name) or 0) >= manager.base_hf_config.num_hidden_layers:
                self._rehearsal.report_tensor("unexpected", name, shape)
        return None

    def _fetch(self, manager: Any, reference: Any) -> None:
        name, adapter = reference.lora_name, manager.loras[reference.lora_id]
        findings, rank = self._findings[name], adapter.config.r
        halves = _joined_halves(adapter)
        shapes = {key: list(tensor.shape) for key, tensor in halves.items()}
        misfits = _misfits(manager, rank, self._shapes[name]) or _misfits(manager, rank, shapes)
        used = self._origins.copied = set[str]()
        try:
            with self._origins:
                manager.fetch_new_loras({reference.lora_id})
        except Exception as error:
            _raise_if_limit(error)
            findings.misshapen.update(misfits)
            findings.failure = (f"{type(error).__name__}: {error}",)
            if rank > manager.max_lora_rank:
                argument = f"--max-lora-rank {manager.max_lora_rank}"
                message = f"its rank of {rank} is over {argument}."
                findings.failure = (message, argument)
                largest = max(each.config.r for each in manager.loras.values())
                self._rehearsal.note("try", f"--max-lora-rank {largest}")
            return
        findings.used |= used
        # Of a tensor that is too large, SGLang takes as much as the model needs, without a word.
        for key, both in misfits.items():
            if key in used or (key in halves and self._origins.of(halves[key]) & used):
                findings.misshapen[key] = both
