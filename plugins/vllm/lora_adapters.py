"""Loads a launch's LoRA adapters as vLLM does, and sees what becomes of their tensors.

vLLM applies a tensor only if its name is that of a layer, and cuts or pads it to fit.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from archreg_worker.meta_tensors import limit_of_meta_tensors
from archreg_worker.patches import wrap
from archreg_worker.pytorch.checkpoint import Checkpoint
from archreg_worker.pytorch.origins import Origins
from archreg_worker.rehearsal import ChangedEngineError, Rehearsal, own_trouble_behind

from .internals import find
from .lora_slots import HALF, due_shape, slots_reached, tensors_in, with_rank, within_vocabulary

_CONFIG = "adapter_config.json"
_NO_HALF = re.compile(r"(\S+) is unsupported LoRA weight")
_EXPERT = re.compile(r"(?<=\.experts\.)\d+")
_OF_EMBEDDINGS = re.compile("embed|lm_head")
_HIGHEST_RANK_TRIED = 4096
_Shapes = Mapping[str, list[int]]


def part_of(request: Any) -> str:
    return f"the adapter {request.lora_name}"


def _config_of(request: Any) -> dict[str, Any]:
    """vLLM says for itself what is wrong with the file."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        with open(f"{request.lora_path}/{_CONFIG}", "rb") as file:
            config = json.load(file)
        if isinstance(config, dict):
            return config
    return {}


def _stated_ranks(config: dict[str, Any]) -> list[int]:
    pattern = config.get("rank_pattern")
    ranks = [config.get("r"), *(pattern.values() if isinstance(pattern, dict) else ())]
    return [rank for rank in ranks if isinstance(rank, int)]


def rank_limits(least: int = 1) -> Iterator[int]:
    """vLLM takes only some values for --max-lora-rank."""
    for limit in range(least, _HIGHEST_RANK_TRIED + 1):
        with contextlib.suppress(ValueError):
            yield int(find("LoRAConfig", "config")(max_lora_rank=limit).max_lora_rank)


def _highest_rank(requests: list[Any]) -> int:
    return max((rank for each in requests for rank in _stated_ranks(_config_of(each))), default=1)


def _absent_halves(shapes: _Shapes, config: dict[str, Any]) -> set[str]:
    if not shapes:  # Sharded trainers have saved such files.
        targets = config.get("target_modules")
        names = targets if isinstance(targets, list) and targets else ["*"]
        return {f"{name}.lora_{half}.weight" for name in names for half in "AB"}
    others = (
        half.string[: half.start("half")]
        + ("B" if half["half"] == "A" else "A")
        + half.string[half.end("half") :]
        for half in filter(None, map(HALF.fullmatch, shapes))
    )
    return set(others) - set(shapes)


def _is_left_on_purpose(manager: Any, module: str) -> bool:
    """vLLM says that it skips a multimodal model's towers, and a launch may choose its targets."""
    if getattr(manager, "supports_mm", False):
        mapping = manager.model.get_mm_mapping()
        if module.startswith((*mapping.tower_model, *mapping.connector)):
            return True
    has_targets = getattr(manager.lora_config, "target_modules", None) is not None
    return has_targets and not manager._match_target_modules(module)


@dataclasses.dataclass
class _Findings:
    """Of one adapter, over all stages of a pipeline."""

    base: str
    meant: set[str] = dataclasses.field(default_factory=set)
    left_on_purpose: set[str] = dataclasses.field(default_factory=set)
    applied: set[str] = dataclasses.field(default_factory=set)
    absent: set[str] = dataclasses.field(default_factory=set)
    misshapen: dict[str, tuple[list[int], list[int]]] = dataclasses.field(default_factory=dict)
    stages: int = 0

    def ignored(self, are_experts_shared_out: bool) -> list[str]:
        def kind(name: str) -> str:
            return _EXPERT.sub("*", name) if are_experts_shared_out else name

        meant = self.meant - self.left_on_purpose if self.applied else self.meant
        applied = set(map(kind, self.applied))
        return sorted(name for name in meant if kind(name) not in applied)


class LoraAdapters:
    def __init__(self, rehearsal: Rehearsal, checkpoint: Checkpoint, options: Any) -> None:
        self._rehearsal, self._checkpoint, self._options = rehearsal, checkpoint, options
        self._findings: dict[str, _Findings] = {}

    def add(self, runner: Any, request: Any, requests: list[Any], base_shapes: _Shapes) -> None:
        """One rank's load of one of the `requests`. Call it in a stage that names the part."""
        config = _config_of(request)
        base = str(config.get("base_model_name_or_path") or "")
        self._rehearsal.note("base", base)
        self._checkpoint.forget()
        origins = Origins(self._checkpoint)
        if not runner.lora_config:
            self._propose_limit(requests, self._options.max_lora_rank, "--enable-lora")
            runner.add_lora(request)  # It refuses.
        manager = runner.lora_manager._adapter_manager
        findings = self._findings.setdefault(part_of(request), _Findings(base))
        try:
            with self._checkpoint.without_values(), origins, _noting(manager, origins, findings):
                runner.add_lora(request)
        except json.JSONDecodeError as error:
            raise ValueError(f"{_CONFIG} is not JSON: {error}") from error
        except Exception as error:
            if "greater than max_lora_rank" in str(error):
                if not self._propose_limit(requests, runner.lora_config.max_lora_rank):
                    reason = (
                        f"no value of --max-lora-rank reaches the rank {_highest_rank(requests)}"
                    )
                    raise ValueError(reason) from error
            elif not (limit_of_meta_tensors(error) or own_trouble_behind(error)):
                self._report_refusal(error, manager, origins, config, base_shapes)
            raise
        self._checkpoint.require_use()
        findings.stages += 1
        findings.applied.update(slots_reached(manager, origins))
        findings.absent = _absent_halves(self._checkpoint.shapes, config)
        for name, due in self._due_shapes(manager, origins, base_shapes).items():
            if due != self._checkpoint.shapes[name]:
                findings.misshapen[name] = (self._checkpoint.shapes[name], due)

    def report(self, parallel_config: Any) -> None:
        """Each stage of a pipeline applies only the tensors of its own layers."""
        for part, findings in self._findings.items():
            self._rehearsal.note("part", part)
            self._rehearsal.note("base", findings.base)
            for name in sorted(findings.absent):
                self._rehearsal.report_tensor("unloaded", name)
            for name, shapes in sorted(findings.misshapen.items()):
                self._rehearsal.report_tensor("misshapen", name, *shapes)
            if findings.stages == parallel_config.pipeline_parallel_size:
                ignored = findings.ignored(parallel_config.enable_expert_parallel)
                for name in ignored:
                    self._rehearsal.report_tensor("ignored", name)
                is_off = not getattr(self._options, "enable_lora_embedding_modules", True)
                if is_off and ignored and all(map(_OF_EMBEDDINGS.search, ignored)):
                    self._rehearsal.note("try", "--enable-lora-embedding-modules")
            self._rehearsal.note("part", "")
            self._rehearsal.note("base", "")

    def _due_shapes(self, manager: Any, origins: Origins, base_shapes: _Shapes) -> _Shapes:
        return {
            name: due_shape(name, self._checkpoint.shapes[name], slots, base_shapes)
            for name, slots in slots_reached(manager, origins).items()
        }

    def _propose_limit(self, requests: list[Any], given: int, switch: str = "") -> bool:
        """The value must do for every adapter of the launch. Says whether there is one."""
        rank = _highest_rank(requests)
        limit = next(rank_limits(rank), None) if rank > given else given
        if limit is not None:
            rank_flag = f"--max-lora-rank {limit}" if limit > given else ""
            self._rehearsal.note("try", f"{switch} {rank_flag}".strip())
        return limit is not None

    def _report_refusal(
        self,
        error: Exception,
        manager: Any,
        origins: Origins,
        config: dict[str, Any],
        base_shapes: _Shapes,
    ) -> None:
        shapes = self._checkpoint.shapes
        if match := _NO_HALF.match(str(error)):
            self._rehearsal.report_tensor("refused", match[1], shapes.get(match[1]))
            return
        if "expected target modules" in str(error) or not self._checkpoint.has_opened:
            return
        due = {**shapes, **self._due_shapes(manager, origins, base_shapes)}
        for name in origins.not_copied:
            due[name] = with_rank(name, due[name], _stated_ranks(config))
        due = {name: within_vocabulary(name, due[name], manager.vocab_size) for name in due}
        misshapen = sorted(name for name in shapes if due[name] != shapes[name])
        for name in misshapen:
            self._rehearsal.report_tensor("misshapen", name, shapes[name], due[name])
        for name in sorted(_absent_halves(shapes, config)):
            self._rehearsal.report_tensor("unloaded", name)
        flat = {name for name, shape in shapes.items() if len(shape) < 2 and HALF.fullmatch(name)}
        for name in sorted((origins.not_copied | flat) - set(misshapen)):
            self._rehearsal.report_tensor("refused", name, shapes[name])


@contextlib.contextmanager
def _noting(manager: Any, origins: Origins, findings: _Findings) -> Iterator[None]:
    """Notes the tensors that vLLM has read as LoRA weights, before it packs them for its layers."""

    def add_adapter(real: Any, adapter: Any) -> Any:
        for module, pair in adapter.loras.items():
            halves = (*tensors_in(pair.lora_a), *tensors_in(pair.lora_b))
            names = {name for half in halves for name in origins.of(half)}
            if halves and not names:
                raise ChangedEngineError(f"archreg cannot follow the tensors of {module}")
            findings.meant |= names
            if _is_left_on_purpose(manager, module):
                findings.left_on_purpose |= names
        return real(adapter)

    with wrap(manager, "add_adapter", add_adapter) as hook:
        yield
    hook.require_call()
