"""The stages build and weights: SGLang's own model runner, on tensors with no storage."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from archreg_worker.meta_tensors import has_weights, is_verdict_of, limit_of_meta_tensors
from archreg_worker.patches import assign, replace, silence, wrap
from archreg_worker.pytorch.checkpoint import Checkpoint
from archreg_worker.pytorch.gpu_tensors import redirection_to_meta
from archreg_worker.pytorch.no_storage import large_tensors_hollow, torch, weights_bytes
from archreg_worker.pytorch.tally import Tally
from archreg_worker.rehearsal import (
    ChangedEngineError,
    NotJudgedError,
    Rehearsal,
    Stage,
    own_trouble_behind,
)

from .ranks import become_rank
from .stages import find, method_limits

_PLAIN_LOADERS = ("DefaultModelLoader", "ModelOptModelLoader", "DummyModelLoader")
_PLAIN_FORMATS = ("auto", "safetensors", "mistral", "pt", "dummy")


@functools.cache
def _source_of(kind: Any) -> str:
    own = (each for each in kind.__mro__ if each.__module__.startswith("sglang.srt.models."))
    return "".join(map(inspect.getsource, own))


def _idle_parameters(model: Any) -> set[str]:
    """Some models build a norm that they never mention again, and that no checkpoint has."""
    return {
        f"{path}.{name}.weight"
        for path, module in model.named_modules()
        for name, _ in module.named_children()
        if "norm" in name and _source_of(module.__class__).count(f"self.{name}") == 1
    }


class Runner:
    """The runner builds, loads and builds on, in one call. So its loader switches the stage."""

    def __init__(self, rehearsal: Rehearsal, options: Any, config: Any) -> None:
        self._rehearsal, self._options, self._config = rehearsal, options, config
        self._context = find("runtime_context")
        self._loaders = find("model_loader.loader")
        self._checkpoint = Checkpoint(rehearsal)
        self._stage = contextlib.ExitStack()
        self._is_loaded = False
        self._weights_bytes = 0

    def _enter(self, name: Stage) -> None:
        self._stage.close()
        self._stage.enter_context(self._rehearsal.stage(name))
        self._stage.enter_context(method_limits())

    def run(self) -> None:
        with self._stage, redirection_to_meta():
            self._enter("build")
            become_rank(self._options, self._config)
            scheduler = object.__new__(find("managers.scheduler", "Scheduler"))
            scheduler.model_config = self._config
            scheduler.init_moe_gemm_config()
            if runner := self._construct():
                with self._as_far_as_it_runs():
                    self._report_cache(runner)
                    self._check_share_of_memory(runner)
            elif self._context.get_lora().enable_lora:
                raise NotJudgedError("its LoRA layers come after a step that needs a real GPU")
            if self._context.get_spec().speculative_algorithm:
                raise NotJudgedError("archreg does not rehearse SGLang's draft models")

    def _construct(self) -> Any:
        """None if a step after the load needs more than a rehearsal has."""
        home = find("model_executor.model_runner")
        steps = find("model_executor.model_runner_components.load_model_utils")
        replace(steps, "get_model_loader", self._loader_for)
        # These compile kernels for the layers, or wait for the other ranks.
        silence(home.deep_gemm_wrapper, "update_deep_gemm_config")
        silence(home, "dist_barrier_after_load")
        silence(home.ModelRunner, "maybe_precompile_model_kernels_after_loading")
        wrap(home, "compute_initial_expert_location_metadata", self._on_the_cpu)
        with self._as_far_as_it_runs(), self._checkpoint.operations, large_tensors_hollow():
            runner = home.ModelRunner(
                model_config=self._config,
                mem_fraction_static=self._context.get_schedule().mem_fraction_static,
                gpu_id=0,
                nccl_port=1,
                server_args=self._options,
            )
            if not self._is_loaded:
                raise ChangedEngineError("it does not call get_model_loader().load_model")
            return runner

    def _on_the_cpu(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """For small tables that SGLang keeps on the GPU, and reads as it builds."""
        with self._context.get_device().override(device="cpu"), torch._C.DisableTorchFunction():
            return function(*arguments, **options)

    @contextlib.contextmanager
    def _as_far_as_it_runs(self) -> Iterator[None]:
        """After the load, most steps end in a kernel. The checks before it count."""
        try:
            with method_limits():
                yield
        except Exception as error:
            if not self._is_loaded or own_trouble_behind(error) or is_verdict_of("sglang", error):
                raise

    def _loader_for(self, load_config: Any, model_config: Any) -> Any:
        loader = self._loaders.get_model_loader(load_config, model_config)
        name = getattr(load_config.load_format, "value", "")
        if type(loader).__name__ not in _PLAIN_LOADERS or name not in _PLAIN_FORMATS:
            raise NotJudgedError(f"{type(loader).__name__} loads in a way of its own")
        replace(loader, "load_model", lambda **_: self._build_and_load(load_config))
        return loader

    def _build_and_load(self, load_config: Any) -> Any:
        loaders, config = self._loaders, self._config
        quantisation = loaders._get_quantization_config(config, load_config)
        with loaders.set_default_torch_dtype(config.dtype):
            with torch.device("meta"):
                model = loaders._initialize_model(config, load_config, quantisation)
            # What is quantised while it loads takes less than its layers do now.
            if quantisation is None or config._is_already_quantized():
                self._weights_bytes = weights_bytes([model])
                self._rehearsal.report_memory(weights_bytes=self._weights_bytes)
            if load_config.load_format.value == "dummy":
                self._rehearsal.waive("weights", "the launch asks for random weights")
            elif not has_weights(self._rehearsal.model):
                self._rehearsal.skip("weights", "there are no weight files")
            else:
                self._enter("weights")
                with contextlib.suppress(NotJudgedError), self._stage:
                    self._load(model, load_config)
                self._enter("build")
        self._is_loaded = True
        return model.eval()

    def _load(self, model: Any, load_config: Any) -> None:
        # The ways to read faster would go round the stand-in files.
        assign(load_config, "model_loader_extra_config", {"enable_multithread_load": False})
        settings = self._context.get_model().override(
            weight_loader_disable_mmap=False,
            weight_loader_prefetch_checkpoints=False,
            model_checksum=None,
        )
        loader = self._loaders.DefaultModelLoader(load_config)
        parallel = self._context.get_parallel()
        weights = loader._get_all_weights(self._config, model)
        try:
            with settings, self._checkpoint.without_values():
                loader.load_weights_only(model, weights, torch.device("cuda"))
        except Exception as error:
            if not limit_of_meta_tensors(error):
                self._checkpoint.report_refusal(error, model, parallel.tp_size == 1)
            raise
        tally = Tally(self._checkpoint, find("layers.linear", "LinearBase"))
        tally.count(model, parallel.tp_size, _idle_parameters(model))
        tally.report(self._rehearsal, parallel.pp_size == parallel.moe_ep_size == 1)
        self._is_loaded = True
        for module, method in self._loaders._modules_with_quant_method(model):
            with self._as_far_as_it_runs(), self._checkpoint.without_values():
                method.process_weights_after_loading(module)
        if parallel.pp_size > 1:
            raise NotJudgedError("only the last stage of the pipeline is rehearsed")

    def _report_cache(self, runner: Any) -> None:
        runner.init_kv_cache_configurator()
        pools = find("model_executor.pool_configurator")
        plan = pools.create_memory_pool_configurator(runner.kv_cache_configurator)
        # With sliding windows, a token's cost depends on its place.
        if type(plan) is pools.DefaultPoolConfigurator:
            self._rehearsal.report_memory(kv_bytes_per_token=plan._cell_size)

    def _check_share_of_memory(self, runner: Any) -> None:
        """archreg itself holds a model against a whole device. A launch may ask for less of it."""
        whole = runner.pre_model_load_memory
        left = whole - self._weights_bytes / (1 << 30)
        if self._options.mem_fraction_static is not None and left > 0:
            hook = silence(
                find("mem_cache.kv_cache_configurator"), "get_available_gpu_memory", left
            )
            runner.kv_cache_configurator._profile_available_bytes(whole)
            hook.require_call()
