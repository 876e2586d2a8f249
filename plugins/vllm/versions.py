"""The steps that vLLM's versions take in different ways. internals.py knows where names live.

Each function looks at what this version offers, and none at its number.
"""

from __future__ import annotations

import contextlib
import inspect
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from archreg_worker.patches import assign, replace, silence
from archreg_worker.rehearsal import NotJudgedError

from .internals import current_platform, find, find_or_none, variables

_LOADERS = "model_executor.model_loader"


def _takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


def call(function: Callable[..., Any], *arguments: object, **offered: object) -> Any:
    """Gives the function those of the offered arguments that it takes in this version."""
    taken = {name: value for name, value in offered.items() if _takes(function, name)}
    return function(*arguments, **taken)


# The launch.


def keep_processor_cache_private(options: Any) -> None:
    """The other kind would outlive us in /dev/shm."""
    if hasattr(options, "mm_processor_cache_type"):
        assign(options, "mm_processor_cache_type", "lru")


def reasoning_parser_plugin(options: Any) -> str:
    return getattr(options, "reasoning_parser_plugin", None) or ""


def server_checks_reasoning_parser(options: Any) -> bool:
    """Whether the launch names one in the place where `validate_api_server_args` looks."""
    return bool(getattr(options, "structured_outputs_config", options).reasoning_parser)


def require_v1_engine() -> None:
    """Call this once a config is made, since that is when vLLM falls back."""
    if not getattr(variables(), "VLLM_USE_V1", True):
        raise NotJudgedError("vLLM would run this launch on its V0 engine, which is not rehearsed")


def uses_transformers_backend(model_config: Any) -> bool:
    if hasattr(model_config, "using_transformers_backend"):
        return bool(model_config.using_transformers_backend())
    return bool(model_config.architecture == model_config._get_transformers_backend_cls())


# The tokenizer and the processor.


def take_multimodal_inputs_for_granted() -> None:
    kind = find("ModelConfig", "config")
    if hasattr(kind, "_supports_multimodal_inputs"):
        replace(kind, "_supports_multimodal_inputs", lambda config: config.is_multimodal_model)
        return
    registry = find("MultiModalRegistry", "multimodal.registry")
    if hasattr(registry, "supports_multimodal_inputs"):
        replace(
            registry, "supports_multimodal_inputs", lambda _, config: config.is_multimodal_model
        )


def servers_tokenizer(config: Any) -> Any:
    return call(
        find_or_none("init_tokenizer_from_configs") or find("cached_tokenizer_from_config"),
        config.model_config,
        scheduler_config=config.scheduler_config,
        lora_config=config.lora_config,
    )


def make_input_processor(config: Any, tokenizer: Any) -> Any:
    """Gives the renderer, in the versions that have one."""
    render = find_or_none("renderer_from_config")
    renderer = render and render(config.model_config if _wants_model(render) else config)
    processor = find_or_none("InputProcessor") or find("Processor")
    call(processor, config, tokenizer=tokenizer, renderer=renderer)
    return renderer


def _wants_model(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function).parameters.values()))
    return "ModelConfig" in str(first.annotation)


def given_reasoning_parser(options: Any) -> str:
    nested = getattr(options, "structured_outputs_config", options)
    return str(options.reasoning_parser or nested.reasoning_parser or "")


def reasoning_parser(config: Any) -> str:
    if hasattr(config, "structured_outputs_config"):
        return str(config.structured_outputs_config.reasoning_parser or "")
    return str(config.decoding_config.reasoning_backend or "")


def make_cores_reasoning_parser(config: Any) -> None:
    if reasoning_parser(config):
        find("StructuredOutputManager", "v1.structured_output")(config)


def plain_tokenizer(tokenizer: Any) -> Any:
    """Some versions keep it in a group, with those of the adapters."""
    return tokenizer.tokenizer if hasattr(tokenizer, "get_lora_tokenizer") else tokenizer


def other_server(options: Any) -> str:
    """The server that vLLM would run in the place of its usual one, if any."""
    if getattr(options, "grpc", False):
        return "gRPC"
    is_rust = getattr(variables(), "VLLM_USE_RUST_FRONTEND", False)
    if is_rust is not False and (resolve := find_or_none("resolve_frontend")):
        is_rust = resolve(options).frontend == "rust"
    return "Rust" if is_rust else ""


def supported_tasks(model: Any, model_config: Any) -> tuple[str, ...]:
    """What the worker tells the server, which chooses its routes by them."""
    if model_config.runner_type == "pooling":
        return tuple(model.pooler.get_supported_tasks())
    speech = ("transcription",) if getattr(model, "supports_transcription", False) else ()
    return speech if getattr(model, "supports_transcription_only", False) else ("generate", *speech)


# The device and the ranks.


def has_nvcc() -> bool:
    find_nvcc = find_or_none("_flashinfer_nvcc_path")
    return bool(find_nvcc() if find_nvcc else shutil.which("nvcc"))


def check_dtype(dtype: Any) -> None:
    check = getattr(current_platform(), "check_if_supports_dtype", None)
    (check or find("_check_if_gpu_supports_dtype"))(dtype)


def is_elastic(parallel: Any) -> bool:
    return bool(getattr(parallel, "enable_elastic_ep", False))


def ranks_of_a_stage(parallel: Any) -> int:
    """Within one replica of the model."""
    prefill = getattr(parallel, "prefill_context_parallel_size", 1)
    return int(parallel.tensor_parallel_size * prefill)


def ranks_on_this_host(parallel: Any) -> tuple[int, int]:
    """How many each replica of the model has here, and how many replicas there are."""
    if getattr(parallel, "nnodes_within_dp", 1) > 1:
        return parallel.local_world_size, 1
    return parallel.world_size, parallel.data_parallel_size_local


def make_groups(parallel: Any) -> None:
    call(
        find("initialize_model_parallel", "distributed.parallel_state"),
        parallel.tensor_parallel_size,
        parallel.pipeline_parallel_size,
        prefill_context_model_parallel_size=getattr(parallel, "prefill_context_parallel_size", 1),
        decode_context_model_parallel_size=getattr(parallel, "decode_context_parallel_size", 1),
    )


# The weights.


def loader_class(load_config: Any) -> Any:
    """None for a format that vLLM does not know."""
    if (table := find_or_none("_LOAD_FORMAT_TO_MODEL_LOADER")) is not None:
        return table.get(load_config.load_format)
    return type(find("get_model_loader", _LOADERS)(load_config))


def read_lazily(load_config: Any) -> None:
    if hasattr(load_config, "safetensors_load_strategy"):
        assign(load_config, "safetensors_load_strategy", "lazy")


def take_layers_for_quantised(quantisation: Any) -> None:
    """Newer versions learn from the weight files which layers GPTQ has quantised."""
    if getattr(quantisation, "modules_in_block_to_quantize", None) == []:
        quantisation.modules_in_block_to_quantize = [".layers.", ".h."]


def quantises_while_loading(model: Any) -> bool:
    """Older versions quantise only after the whole model is loaded."""
    has_online_quant = find_or_none("_has_online_quant")
    return bool(has_online_quant and has_online_quant(model))


def can_quantise_while_loading() -> bool:
    return bool(find_or_none("_has_online_quant") or find_or_none("Fp8OnlineLinearMethod"))


def optional_parameters(loader: Any, model: Any, claimed: set[str]) -> set[str]:
    """vLLM's strictest check adds to the set that it is given what a checkpoint may lack.

    Until it learnt about quantised checkpoints, it added every linear layer, which tells nothing.
    """
    excused = set(claimed)
    track = getattr(loader, "track_weights_loading", None)
    if track is not None and _takes(track, "quantized"):
        with contextlib.suppress(ValueError):
            track(model, excused, quantized=True)
    return excused


# Adapters and drafts.


def bare_lora_runner() -> Any:
    runner = find("LoRAModelRunnerMixin", "v1.worker.lora_model_runner_mixin")()
    if not hasattr(runner, "_ensure_lora_enabled"):
        runner.lora_manager = None  # This is how older versions tell that LoRA is off.
    return runner


def add_lora_layers(runner: Any, model: Any, config: Any, device: Any) -> None:
    call(
        runner.load_lora_model,
        model,
        vllm_config=config,
        model_config=config.model_config,
        scheduler_config=config.scheduler_config,
        lora_config=config.lora_config,
        device=device,
    )


def lora_request(adapter: Any, number: int) -> Any:
    request = find("LoRARequest", "lora.request")(adapter.name, number, adapter.path)
    if hasattr(adapter, "is_3d_lora_weight"):
        assign(request, "is_3d_lora_weight", adapter.is_3d_lora_weight)
    return request


def _uses_v2_runner(config: Any) -> bool:
    """It was first chosen by a variable, then by the config, and is now the only one."""
    if hasattr(config, "use_v2_model_runner"):
        return bool(config.use_v2_model_runner)
    is_chosen = getattr(variables(), "VLLM_USE_V2_MODEL_RUNNER", False)
    return is_chosen or find_or_none("EagleProposer") is None


def drafter(config: Any, device: Any) -> Any:
    if _uses_v2_runner(config):
        return call(find("init_speculator"), config, device, req_states=None)
    speculation = config.speculative_config

    def uses(question: str) -> bool:
        return bool(getattr(speculation, question, bool)())

    if uses("uses_draft_model"):
        return find("DraftModelProposer", "v1.spec_decode.draft_model")(config, device)
    if speculation.method == "medusa":
        return find("MedusaProposer", "v1.spec_decode.medusa")(config, device)
    is_special = uses("use_gemma4_mtp") or uses("use_step3p5_mtp")
    is_eagle = speculation.method in ("eagle", "eagle3") or speculation.method.endswith("mtp")
    if is_eagle and not is_special:
        return find("EagleProposer")(config, device)
    raise NotJudgedError(f"archreg does not rehearse drafts by {speculation.method} on this build")


# Memory.


def fit_block_size(config: Any) -> None:
    """Newer executors do this once the model is built. A platform gives None for what it lacks."""
    if hasattr(type(current_platform()), "update_block_size_for_backend"):
        current_platform().update_block_size_for_backend(config)


def compiles(config: Any) -> bool:
    compilation = config.compilation_config
    return bool(getattr(compilation, "mode", None) or getattr(compilation, "level", None))


def graph_sizes(config: Any) -> list[int]:
    compilation = config.compilation_config
    mode = getattr(compilation, "cudagraph_mode", None)
    has_graphs = compilation.use_cudagraph if mode is None else mode.name != "NONE"
    is_eager = config.model_config.enforce_eager or not has_graphs
    return [] if is_eager else list(compilation.cudagraph_capture_sizes or ())


def warms_up_whole_batch(config: Any) -> bool:
    """Older versions leave the first batch of full size to a request."""
    return compiles(config) and hasattr(config.compilation_config, "get_compile_ranges")


def batch_grows_with_context(config: Any) -> bool:
    return not config.scheduler_config.enable_chunked_prefill


def charges_graphs(config: Any) -> bool:
    """Whether the room for the cache is less by them."""
    is_estimated = getattr(variables(), "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS", False)
    return bool(is_estimated or has_extensible_cache(config))


def has_extensible_cache(config: Any) -> bool:
    """Such a cache is sized again after the warm-up, from what is then free."""
    return bool(getattr(config.cache_config, "enable_extensible_kv_cache", False))


def charges_reserved_memory() -> bool:
    """Older versions charge for the weights and the batch, and not for all that was allocated."""
    return hasattr(find("MemoryProfilingResult"), "total_consumed")


def replicas_meet(config: Any) -> bool:
    """Newer versions run the replicas of a dense model apart."""
    is_together = getattr(config.model_config, "is_moe", True)
    return bool(config.parallel_config.data_parallel_size > 1 and is_together)


def fuses_collectives(config: Any) -> bool:
    return bool(getattr(config.compilation_config.pass_config, "fuse_allreduce_rms", False))


def share_of_device(cache: Any) -> float:
    return float(getattr(cache, "resolved_gpu_memory_utilization", cache.gpu_memory_utilization))


def given_cache_bytes(cache: Any) -> int:
    return getattr(cache, "kv_cache_memory_bytes", None) or 0


def cache_bytes(plan: Any) -> int:
    """A plan's tensors were once apart, and are now parts of one allocation, each with its size."""
    sizes = [tensor.size for tensor in plan.kv_cache_tensors]
    is_shared = any(hasattr(tensor, "layer_stride") for tensor in plan.kv_cache_tensors)
    return int(max(sizes) if is_shared else sum(sizes))


def profiles_an_encoder(config: Any) -> bool:
    inputs = config.model_config.multimodal_config
    if inputs is None or getattr(inputs, "skip_mm_profiling", False):
        return False
    return any(map(inputs.get_limit_per_prompt, ("image", "video"))) or not inputs.limit_per_prompt


@contextlib.contextmanager
def as_text_only() -> Iterator[None]:
    """The worker leaves a model's encoders out of its dummy batch. They are still built."""
    kind = find("ModelConfig", "config")
    registry = find("MultiModalRegistry", "multimodal.registry")
    if hasattr(kind, "_cached_supports_multimodal_inputs"):
        with silence(kind, "_cached_supports_multimodal_inputs", False):
            yield
    else:
        with silence(registry, "supports_multimodal_inputs", False, optional=True):
            yield
