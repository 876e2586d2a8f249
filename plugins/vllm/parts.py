"""The LoRA adapters and the draft model that a launch names."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from archreg_worker.patches import replace
from archreg_worker.pytorch.no_storage import torch
from archreg_worker.rehearsal import NotJudgedError

from .internals import find, home_of

_META = torch.device("meta")


def lora_runner(config: Any, model: Any) -> Any:
    """The side of vLLM's model runner that deals with adapters, with the model made ready."""
    runner = find("LoRAModelRunnerMixin", "v1.worker.lora_model_runner_mixin")()
    runner.lora_config = config.lora_config
    if config.lora_config:
        runner.load_lora_model(model, config, _META)
    return runner


def adapter_requests(options: Any, config: Any) -> list[Any]:
    request = find("LoRARequest", "lora.request")
    defaults = getattr(config.lora_config, "default_mm_loras", None) or {}
    requests = [request(name, 1, path) for name, path in defaults.items()]
    for each in options.lora_modules or ():
        requests.append(request(each.name, 1, each.path))
        requests[-1].is_3d_lora_weight = getattr(each, "is_3d_lora_weight", False)
    for number, each in enumerate(requests, 1):
        each.lora_int_id = number
    return requests


def has_draft_model(config: Any) -> bool:
    """Drafts from n-grams or suffixes name the target's config, and load nothing."""
    draft = getattr(config.speculative_config, "draft_model_config", None)
    return draft is not None and draft is not config.model_config


def _drafter(config: Any) -> Any:
    speculation = config.speculative_config
    if getattr(config, "use_v2_model_runner", True):
        return find("init_speculator", "v1.worker.gpu.spec_decode")(config, _META, None)
    if speculation.uses_draft_model():
        return find("DraftModelProposer", "v1.spec_decode.draft_model")(config, _META)
    if speculation.method == "medusa":
        return find("MedusaProposer", "v1.spec_decode.medusa")(config, _META)
    is_special = speculation.use_gemma4_mtp() or speculation.use_step3p5_mtp()
    if speculation.method in ("eagle", "eagle3", "mtp") and not is_special:
        return find("EagleProposer", "v1.spec_decode.eagle")(config, _META)
    raise NotJudgedError(f"archreg does not rehearse drafts by {speculation.method} on this build")


def load_draft(config: Any, target: Any, load_model: Callable[..., Any]) -> None:
    """vLLM's drafter does the rest, with `load_model` in the place of its loaders' own."""
    base = find("BaseModelLoader", "model_executor.model_loader.base_loader")
    state = home_of("get_pp_group", "distributed.parallel_state")
    with replace(base, "load_model", load_model) as hook:
        drafter = _drafter(config)
        with getattr(state, "single_pp_stage", contextlib.nullcontext)():
            drafter.load_model(target)
    hook.require_call()
