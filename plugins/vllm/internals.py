"""Finds vLLM's internals, which move between versions."""

from __future__ import annotations

import importlib
from typing import Any

from archreg_worker.rehearsal import NotJudgedError

ARGUMENT_MODULES = ("entrypoints.common.cli_args", "entrypoints.launchers.cli_args")

# A version that lacks one of these starts in some other way than the one that is rehearsed.
_LANDMARKS = {
    "make_arg_parser": ARGUMENT_MODULES,
    "renderer_from_config": ("renderers.registry",),
    "get_model_loader": ("model_executor.model_loader",),
}


def module_or_none(name: str) -> Any:
    """A module that is there but fails to import is the engine's own failure, and raises."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        return None


def home_of(name: str, *modules: str) -> Any:
    """The first of these modules of vLLM that has the name."""
    for module in modules:
        found = module_or_none(f"vllm.{module}")
        if hasattr(found, name):
            return found
    raise NotJudgedError(f"the adapter does not know this version's internals (it has no {name})")


def find(name: str, *modules: str) -> Any:
    return getattr(home_of(name, *modules), name)


def what_this_version_lacks() -> str:
    for name, modules in _LANDMARKS.items():
        if not any(hasattr(module_or_none(f"vllm.{module}"), name) for module in modules):
            return f"{modules[-1]}.{name}"
    return ""


def current_platform() -> Any:
    return find("current_platform", "platforms")


def using(config: Any) -> Any:
    """The context in which vLLM's layers can find their VllmConfig."""
    return find("set_current_vllm_config", "config")(config)


def tell_why_inspections_fail() -> None:
    """vLLM only logs why a model's module does not import, and raises a vaguer error."""
    kind = find("_ModelRegistry", "model_executor.models.registry")
    raise_unsupported = kind._raise_for_unsupported

    def raise_cause(registry: Any, architectures: list[str]) -> None:
        for name in filter(registry.models.__contains__, architectures):
            registry.models[name].inspect_model_cls()
        raise_unsupported(registry, architectures)

    kind._raise_for_unsupported = raise_cause


def work_in_this_process() -> None:
    """Takes out the waits and child processes that only a real launch has a use for."""
    registry = home_of("_run_in_subprocess", "model_executor.models.registry")
    registry._run_in_subprocess = lambda function: function()
    registry._LazyRegisteredModel._save_modelinfo_to_cache = lambda *_: None
    for name in ("transformers_utils.repo_utils", "transformers_utils.config"):
        home_of("with_retry", name).with_retry = lambda function, *_, **__: function()
