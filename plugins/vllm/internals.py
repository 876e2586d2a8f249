"""Finds vLLM's internals, which move between versions."""

from __future__ import annotations

from typing import Any

from archreg_worker import patches
from archreg_worker.patches import module_or_none, replace, silence, wrap

_REGISTRY = "model_executor.models.registry"
ARGUMENT_MODULES = ("entrypoints.common.cli_args", "entrypoints.launchers.cli_args")

# A version that lacks one of these starts in some other way than the one that is rehearsed.
_LANDMARKS = {
    "make_arg_parser": ARGUMENT_MODULES,
    "renderer_from_config": ("renderers.registry",),
    "get_model_loader": ("model_executor.model_loader",),
}


def home_of(name: str, *modules: str) -> Any:
    return patches.home_of(name, *(f"vllm.{module}" for module in modules))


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

    def raise_cause(real: Any, registry: Any, architectures: list[str]) -> None:
        for name in filter(registry.models.__contains__, architectures):
            registry.models[name].inspect_model_cls()
        real(registry, architectures)

    wrap(find("_ModelRegistry", _REGISTRY), "_raise_for_unsupported", raise_cause)


def work_in_this_process() -> None:
    """Takes out the waits and child processes that only a real launch has a use for."""
    registry = home_of("_LazyRegisteredModel", _REGISTRY)
    replace(registry, "_run_in_subprocess", lambda function: function())
    silence(registry._LazyRegisteredModel, "_save_modelinfo_to_cache", optional=True)
    for name in ("repo_utils", "config"):
        if module := module_or_none(f"vllm.transformers_utils.{name}"):
            replace(module, "with_retry", lambda function, *_, **__: function(), optional=True)
