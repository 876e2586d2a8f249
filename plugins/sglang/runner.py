"""The stages build and weights: SGLang's own model runner, on tensors with no storage."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from archreg_worker.meta_tensors import has_weights, is_verdict_of, limit_of_meta_tensors
from archreg_worker.patches import assign, replace, silence, wrap
from archreg_worker.pytorch.checkpoint import Checkpoint
from archreg_worker.pytorch.gpu_tensors import redirection_to_meta
from archreg_worker.pytorch.no_storage import large_tensors_hollow, torch
from archreg_worker.pytorch.tally import Tally
from archreg_worker.rehearsal import (
    ChangedEngineError,
    NotJudgedError,
    Rehearsal,
    Stage,
    own_trouble_behind,
)

from .blame import ArgumentError, blaming_json
from .lora import Adapters
from .ranks import become_rank, pipeline_stages, start_draft, start_target
from .splits import blaming_splits
from .stages import find, loader_steps, method_limits, plain_loader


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


def _made_at_load(model: Any) -> set[str]:
    """The scales of a model that is quantised as it loads, which its checkpoint cannot have."""
    return {
        f"{path}.{name}"
        for path, module in model.named_modules()
        if getattr(module, "quant_method", None) is not None
        for name, _ in module.named_parameters(recurse=False)
        if "scale" in name
    }


def _of_modules(model: Any, kind: str) -> set[str]:
    base = find("layers.vocab_parallel_embedding", kind)
    found = ((path, each) for path, each in model.named_modules() if isinstance(each, base))
    return {name for path, module in found for name, _ in module.named_parameters(path)}


def _optional_parameters(model: Any, is_draft: bool) -> set[str]:
    """Those that this rank builds, and needs no file for."""
    context = find("runtime_context")
    heads = _of_modules(model, "ParallelLMHead")
    embeddings = _of_modules(model, "VocabParallelEmbedding") - heads
    optional = _idle_parameters(model)
    if is_draft:
        # It may be given the target's tables. EAGLE's bias is built whatever its config says.
        is_standalone = context.get_spec().speculative_algorithm == "STANDALONE"
        return optional if is_standalone else optional | heads | embeddings | {"model.fc.bias"}
    stage = context.get_parallel().pp_rank
    optional |= embeddings if stage > 0 else set()
    return optional | (heads if stage < pipeline_stages()[-1] else set())


class Embeddings(NamedTuple):
    tokens: int
    fatal_id: int | None  # From here on an id is out of bounds. Below, it may only get noise.


def _embeddings_of(model: Any, config: Any) -> Embeddings:
    layers = find("layers.vocab_parallel_embedding")
    tables = [
        each
        for each in model.modules()
        if isinstance(each, layers.VocabParallelEmbedding)
        and not isinstance(each, layers.ParallelLMHead)
    ]
    tokens = max([config.vocab_size, *(each.org_vocab_size for each in tables)])
    # A split table masks the ids that it lacks, and a multimodal model clamps them.
    is_plain = len(tables) == 1 and tables[0].tp_size == 1 and not config.is_multimodal
    return Embeddings(tokens, max(tokens, tables[0].num_embeddings_padded) if is_plain else None)


class Runner:
    """The runner builds, loads and builds on, in one call. So its loader switches the stage."""

    def __init__(self, rehearsal: Rehearsal, options: Any, config: Any) -> None:
        self._rehearsal, self._options, self._config = rehearsal, options, config
        self._context = find("runtime_context")
        self._loaders = find("model_loader.loader")
        self._checkpoint = Checkpoint(rehearsal)
        self._tally = Tally(self._checkpoint, find("layers.linear", "LinearBase"))
        self._adapters = Adapters(rehearsal, self._checkpoint)
        self._is_tally_whole = True
        self._stage = contextlib.ExitStack()
        self._is_loaded = False
        self._is_at_draft = False
        self._has_adapters = False
        self.embeddings = Embeddings(config.vocab_size, None)

    def _enter(self, name: Stage) -> None:
        self._stage.close()
        self._stage.enter_context(self._rehearsal.stage(name))
        self._stage.enter_context(method_limits())

    def run(self) -> None:
        with self._stage, redirection_to_meta(), contextlib.ExitStack() as patches:
            self._enter("build")
            home = find("model_executor.model_runner")
            patches.enter_context(replace(loader_steps(), "get_model_loader", self._loader_for))
            tables = wrap(home, "compute_initial_expert_location_metadata", self._on_the_cpu)
            patches.enter_context(tables)
            patches.enter_context(wrap(home.ModelRunner, "init_lora_manager", self._load_adapters))
            # Where the weights are kept matters only to the stage memory.
            offloading = find("utils.offloader")
            patches.enter_context(silence(offloading, "_move_param_to_cpu"))
            in_place = replace(offloading.OffloaderV1, "maybe_offload_to_cpu", lambda _, part: part)
            patches.enter_context(in_place)
            with blaming_splits(self._rehearsal), blaming_json(self._rehearsal.arguments):
                for stage in pipeline_stages():
                    self._start_rank(become_rank(self._options, self._config, stage))
            self._adapters.report()
            if self._is_tally_whole:
                self._enter("weights")
                parallel = self._context.get_parallel()
                is_alone = parallel.moe_ep_size == 1 and not self._is_at_draft
                self._tally.report(self._rehearsal, is_alone)

    def _start_rank(self, scheduler: Any) -> None:
        self._is_loaded = self._is_at_draft = self._has_adapters = False
        has_draft = not (scheduler.spec_algorithm.is_none() or scheduler.spec_algorithm.is_ngram())
        if not self._runs_through(start_target, scheduler):
            if has_draft or (self._context.get_lora().enable_lora and not self._has_adapters):
                part = "draft model comes" if has_draft else "LoRA layers come"
                raise NotJudgedError(f"its {part} after a step that needs a real GPU")
        elif has_draft:
            self._is_at_draft = True
            self._rehearsal.note("part", "the draft model")
            if not self._runs_through(start_draft, scheduler):
                raise NotJudgedError("its draft model needs a real GPU")
            self._rehearsal.note("part", "")

    def _runs_through(self, start: Callable[[Any], None], scheduler: Any) -> bool:
        """False if a step after the load needs more than a rehearsal has."""
        with self._as_far_as_it_runs(), self._checkpoint.operations, large_tensors_hollow():
            start(scheduler)
            if not self._is_loaded:
                raise ChangedEngineError("it does not call get_model_loader().load_model")
            return True
        return False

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
        self._is_loaded = False
        loader = plain_loader(load_config, model_config)
        replace(loader, "load_model", lambda **_: self._build_and_load(load_config, model_config))
        return loader

    def _build_and_load(self, load_config: Any, config: Any) -> Any:
        loaders = self._loaders
        quantisation = self._quantisation_of(config, load_config)
        with loaders.set_default_torch_dtype(config.dtype):
            with torch.device("meta"):
                model = loaders._initialize_model(config, load_config, quantisation)
            if not self._is_at_draft and self._context.get_parallel().pp_rank == 0:
                self.embeddings = _embeddings_of(model, config)
            is_counted = False
            if load_config.load_format.value == "dummy":
                self._rehearsal.waive("weights", "the launch asks for random weights")
            elif not has_weights(config.model_path):
                owner = "the draft model has" if self._is_at_draft else "there are"
                self._rehearsal.skip("weights", f"{owner} no weight files")
            else:
                excused = _optional_parameters(model, self._is_at_draft)
                if quantisation is not None and not config._is_already_quantized():
                    excused |= _made_at_load(model)
                self._enter("weights")
                with contextlib.suppress(NotJudgedError), self._stage:
                    self._load(model, config, load_config, excused)
                    is_counted = True
                self._enter("build")
            self._is_tally_whole &= is_counted
        self._is_loaded = True
        return model.eval()

    def _quantisation_of(self, config: Any, load_config: Any) -> Any:
        try:
            return self._loaders._get_quantization_config(config, load_config)
        except TypeError as error:
            if config._is_already_quantized() or own_trouble_behind(error):
                raise
            # SGLang makes the method's settings from nothing, which not every method allows.
            reason = "is for a checkpoint that was quantised so, and this one was not."
            raise ArgumentError(f"--quantization {config.quantization} {reason}") from error

    def _reading_plainly(self, load_config: Any) -> Any:
        """The ways to read faster would go round the stand-in files."""
        assign(load_config, "model_loader_extra_config", {"enable_multithread_load": False})
        return self._context.get_model().override(
            weight_loader_disable_mmap=False,
            weight_loader_prefetch_checkpoints=False,
            model_checksum=None,
        )

    def _load_adapters(self, init_manager: Callable[[Any], None], runner: Any) -> None:
        self._enter("weights")
        with self._reading_plainly(runner.load_config):
            self._adapters.load(init_manager, runner)
        self._has_adapters = True
        self._enter("build")

    def _load(self, model: Any, config: Any, load_config: Any, excused: set[str]) -> None:
        settings = self._reading_plainly(load_config)
        loader = self._loaders.DefaultModelLoader(load_config)
        parallel = self._context.get_parallel()
        self._checkpoint.forget()
        weights = loader._get_all_weights(config, model)
        try:
            with settings, self._checkpoint.without_values():
                loader.load_weights_only(model, weights, torch.device("cuda"))
        except Exception as error:
            if not limit_of_meta_tensors(error):
                self._checkpoint.report_refusal(error, model, parallel.tp_size == 1)
            raise
        owner = " of the draft model" if self._is_at_draft else ""
        self._tally.count(model, parallel.tp_size, excused, owner)
        self._is_loaded = True
        for module, method in self._loaders._modules_with_quant_method(model):
            with self._as_far_as_it_runs(), self._checkpoint.without_values():
                method.process_weights_after_loading(module)
