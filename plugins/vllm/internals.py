"""Finds vLLM's internals, which move between versions."""

from __future__ import annotations

import importlib
from typing import Any

from archreg_worker import patches
from archreg_worker.patches import module_or_none, replace, silence, wrap
from archreg_worker.sources import source_of

_REGISTRY = "model_executor.models.registry"
_ARGUMENTS = (
    "entrypoints.common.cli_args",
    "entrypoints.launchers.cli_args",
    "entrypoints.openai.cli_args",
)
_TOKENIZERS = ("tokenizers.registry", "transformers_utils.tokenizer")

# The names that have moved, or that only some versions have. The newest home comes first.
_HOMES = {
    "make_arg_parser": _ARGUMENTS,
    "validate_parsed_serve_args": _ARGUMENTS,
    "validate_api_server_args": (
        "entrypoints.common.cli_args",
        "entrypoints.launchers.launcher",
        "entrypoints.openai.api_server",
    ),
    "FlexibleArgumentParser": ("utils.argparse_utils", "utils"),
    "ToolParserManager": ("tool_parsers", "entrypoints.openai.tool_parsers"),
    "with_retry": ("transformers_utils.repo_utils", "transformers_utils.config"),
    "cached_get_tokenizer": _TOKENIZERS,
    "cached_tokenizer_from_config": _TOKENIZERS,
    "init_tokenizer_from_configs": (
        "transformers_utils.tokenizer_group",
        "transformers_utils.tokenizer",
    ),
    "renderer_from_config": ("renderers.registry",),
    "run_server_worker": (
        "entrypoints.launchers.api_server.entry",
        "entrypoints.openai.api_server",
    ),
    "resolve_frontend": ("entrypoints.launchers.frontend_selection",),
    "ChatCompletionRequest": (
        "entrypoints.openai.chat_completion.protocol",
        "entrypoints.openai.protocol",
    ),
    "load_chat_template": ("renderers.chat_utils", "entrypoints.chat_utils"),
    "load_harmony_encoding": (
        "entrypoints.openai.parser.harmony_utils",
        "entrypoints.harmony_utils",
    ),
    "InputProcessor": ("v1.engine.input_processor",),
    "Processor": ("v1.engine.processor",),
    "_cuda_device_count_stateless": ("platforms.cuda", "utils.torch_utils", "utils"),
    "has_nvidia_artifactory": ("utils.flashinfer",),
    "_flashinfer_nvcc_path": ("utils.flashinfer",),
    "_check_if_gpu_supports_dtype": ("v1.worker.gpu_worker",),
    "get_cpu_memory": ("config.cache", "config"),
    "init_workspace_manager": ("v1.worker.workspace",),
    "set_default_torch_dtype": ("utils.torch_utils", "model_executor.model_loader.utils"),
    "_LOAD_FORMAT_TO_MODEL_LOADER": ("model_executor.model_loader",),
    "AttentionBackendEnum": ("v1.attention.backends.registry", "attention.backends.registry"),
    "Fp8OnlineLinearMethod": ("model_executor.layers.quantization.fp8",),
    "_has_online_quant": ("model_executor.model_loader.base_loader",),
    "maybe_retie_word_embeddings": ("model_executor.model_loader.weight_tying",),
    "single_pp_stage": ("distributed.parallel_state",),
    "init_speculator": ("v1.worker.gpu.spec_decode",),
    "MemoryProfilingResult": ("utils.mem_utils", "utils"),
    "_max_memory_usage_bytes_from_groups": ("v1.core.kv_cache_planning", "v1.core.kv_cache_utils"),
    "CudaVmmDriver": ("utils.vmm_driver",),
    "programs_per_sm_cuda": ("v1.sample.ops.topk_topp_triton",),
    "_manager": ("v1.worker.workspace",),
    "EagleProposer": ("v1.spec_decode.eagle",),
    "resolve_obj_by_qualname": ("utils.import_utils", "utils"),
    "import_plugin": ("utils.import_utils",),
    "WorkerWrapperBase": ("v1.worker.worker_base", "worker.worker_base"),
    "check_shm_free_space": ("distributed.device_communicators.shm_broadcast",),
}

# A version that lacks one of these starts in some other way than the one that is rehearsed.
_LANDMARK_FILE = "model_executor/model_loader/base_loader.py"
_LANDMARKS = ("make_arg_parser", "FlexibleArgumentParser")


def home_of(name: str, *modules: str) -> Any:
    """The modules are given only for a name that has never moved."""
    return patches.home_of(name, *(f"vllm.{module}" for module in modules or _HOMES[name]))


def find(name: str, *modules: str) -> Any:
    return getattr(home_of(name, *modules), name)


def home_or_none(name: str) -> Any:
    """A module's `__getattr__` does not count: it forwards old names, with a warning."""
    modules = (module_or_none(f"vllm.{module}") for module in _HOMES[name])
    return next((module for module in modules if module and name in vars(module)), None)


def find_or_none(name: str) -> Any:
    return getattr(home_or_none(name), name, None)


def what_this_version_lacks() -> str:
    if not source_of("vllm", _LANDMARK_FILE):
        return _LANDMARK_FILE
    return next((f"{_HOMES[name][0]}.{name}" for name in _LANDMARKS if not home_or_none(name)), "")


def variables() -> Any:
    """vLLM's environment variables, as it reads them."""
    return importlib.import_module("vllm.envs")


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
    for name in _HOMES["with_retry"]:
        if module := module_or_none(f"vllm.{name}"):
            replace(module, "with_retry", lambda function, *_, **__: function(), optional=True)
