"""vLLM's own GPU worker, on a simulated device."""

from __future__ import annotations

import contextlib
import functools
import re
import traceback
from collections.abc import Iterator
from typing import Any

from archreg_worker.meta_tensors import has_weights
from archreg_worker.patches import Patch, assign, module_or_none, replace, silence, wrap
from archreg_worker.pytorch.ledger import Ledger
from archreg_worker.pytorch.no_storage import torch
from archreg_worker.pytorch.simulated_gpu import SimulatedGpu
from archreg_worker.rehearsal import NotJudgedError, own_trouble_behind

from . import peers, versions
from .economies import Batch
from .internals import find, find_or_none, home_of, using
from .ranks import become_rank
from .shortages import kind_of_shortage
from .unseen import Unseen, combined

_WORKER = "v1.worker.gpu_worker"
_AFTER_THE_VERDICT = ("extend_kv_cache", "notify_kv_cache_ready")
_AMPLE_BYTES = 1 << 50
_IN_A_LAYER = re.compile(r"\.(layers|h)\.\d")
_LOADERS = "model_executor.model_loader"


def _load_without_files(
    real: Any, loader: Any, vllm_config: Any, model_config: Any, **options: Any
) -> Any:
    """Only its checkpoint tells whether a draft keeps embeddings of its own."""
    folder = model_config.model
    if folder == vllm_config.model_config.model or not has_weights(folder):
        plain = find("LoadConfig", "config")(load_format="dummy")
        loader = find("DummyModelLoader", f"{_LOADERS}.dummy_loader")(plain)
    return real(loader, vllm_config, model_config, **options)


@contextlib.contextmanager
def without_compiling_or_weights() -> Iterator[None]:
    loader = find("BaseModelLoader", f"{_LOADERS}.base_loader")
    decorators = home_of("support_torch_compile", "compilation.decorators")
    with contextlib.ExitStack() as stack:
        keep = stack.enter_context
        keep(wrap(loader, "load_model", _load_without_files))
        keep(silence(decorators, "_should_ignore_torch_compile", True))
        # Random values only cost time.
        for module in ("weight_utils", "dummy_loader"):
            for name in ("initialize_dummy_weights", "initialize_single_dummy_weight"):
                keep(silence(module_or_none(f"vllm.{_LOADERS}.{module}"), name, optional=True))
        yield


@contextlib.contextmanager
def _as_limit(step: str) -> Iterator[None]:
    """The other stages judge the model. What fails here, but for memory, is the simulation."""
    try:
        yield
    except Exception as error:
        is_explained = isinstance(error, NotJudgedError) or own_trouble_behind(error)
        if is_explained or kind_of_shortage(error):
            raise
        said = traceback.format_exception_only(type(error), error)[-1].strip().splitlines()[0]
        raise NotJudgedError(f"vLLM cannot {step} on a simulated GPU ({said[:200]})") from error


def _adapt(config: Any) -> None:
    assign(config.device_config, "device", torch.device("cuda"))
    # Connectors reach other hosts. What they mean for the cache's layout is already in the config.
    config.kv_transfer_config = config.ec_transfer_config = None
    # These only choose another allocator.
    for name in ("enable_sleep_mode", "enable_cumem_allocator"):
        if getattr(config.model_config, name, False):
            setattr(config.model_config, name, False)
    # A compiled model fuses its small steps, as vLLM's own kernels do.
    operations = config.compilation_config.custom_ops
    if "none" in operations:
        operations[operations.index("none")] = "all"


class SimulatedWorker:
    """The last rank of one stage of the pipeline."""

    def __init__(self, config: Any, stage: int, gpu: SimulatedGpu, total: int, unseen: Unseen):
        self.config, self.unseen = config, unseen
        self.ledger = Ledger(total)
        self.worker: Any = None
        self.loading_high_water = 0
        self.activation_bytes = 0
        self.weights_bytes = 0
        self.limit: NotJudgedError | None = None  # Why the dummy batch was not counted to its end.
        self.final_room: int | None = None
        self.room_step = 0  # An extensible cache grows by a page in each of its segments.
        self._stage, self._gpu = stage, gpu
        self._peak_error = 0
        self.warm_up_bytes = 0
        self._steps = {"sampler": 0, "forward": 0}  # The peak of each, in the dummy batch.
        self._kept: list[object] = []

    @property
    def usable_bytes(self) -> int:
        return int(self.worker.requested_memory)

    @property
    def free_at_start(self) -> int:
        return int(self.worker.init_snapshot.free_memory)

    @property
    def room_error(self) -> int:
        kernels = self.unseen.uncounted_kernel_error * bool(self._gpu.uncounted)
        return combined(self.unseen.room_error, self._peak_error, kernels)

    @property
    def warm_up_error(self) -> int:
        """Launches with long graphs have run out with gigabytes to spare, by this count."""
        long_graphs = self.unseen.long_graphs
        fragments = long_graphs and long_graphs + self.warm_up_bytes // 2
        # What was kept back for a peak that did not happen has gone to the cache.
        return combined(self.unseen.warm_up_error, fragments) + self._peak_error

    def activate(self) -> None:
        """The stages share one process, and with it vLLM's global state."""
        if self._gpu.placement.ledger is not self.ledger:
            self._gpu.placement.ledger = self.ledger
            become_rank(self.config, self._stage)
            self._kept.append(find_or_none("_manager"))
            assign(self.config.device_config, "device", torch.device("cuda"))
            with using(self.config):
                peers.connect_ranks(self.config)

    def start(self) -> None:
        config, module = self.config, home_of("Worker", _WORKER)
        if config.parallel_config.worker_cls != f"{module.__name__}.Worker":
            raise NotJudgedError("the launch has a worker class of its own")
        self.activate()
        _adapt(config)
        # An earlier build has left its tables here, and this one would not be charged for them.
        find("_ROPE_DICT", "model_executor.layers.rotary_embedding").clear()
        self.ledger.take_outside(self.unseen.context)
        meet = replace(module, "init_worker_distributed_environment", self._meet_other_ranks)
        with (
            _as_limit("load the model"),
            meet,
            using(config),
            silence(module, "report_usage_stats"),
        ):
            self.worker = module.Worker(config, 0, config.parallel_config.rank, "")
            self.worker.init_device()
            self._kept.append(find_or_none("_manager"))
            self.worker.load_model()
            versions.fit_block_size(config)
        torch.set_num_threads(1)  # Loading may have raised it again.
        self.weights_bytes = int(self.worker.model_runner.model_memory_usage)
        self.loading_high_water = self.ledger.high_water

    def _meet_other_ranks(self, *_: object, **__: object) -> None:
        self.ledger.take_outside(self.unseen.collectives)
        if hasattr(self.worker, "init_snapshot"):
            self.ledger.take_outside(self.unseen.collectives_if_charged)

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Answers the engine core."""
        self.activate()
        if method in _AFTER_THE_VERDICT:
            return None
        with _as_limit("set up the cache"), using(self.config):
            if method == "compile_or_warm_up_model":
                return self._warm_up()
            return getattr(self.worker, method)(*arguments, **options)

    def measure(self) -> int:
        """The room for the KV cache, as the worker finds it."""
        self.activate()
        runner = self.worker.model_runner
        with _as_limit("measure its memory"), using(self.config), contextlib.ExitStack() as stack:
            profile = stack.enter_context(wrap(runner, "profile_run", self._profile))
            for name, method in (("sampler", "_dummy_sampler_run"), ("forward", "_dummy_run")):
                stack.enter_context(wrap(runner, method, functools.partial(self._step, name)))
            if hasattr(runner, "profile_cudagraph_memory"):
                stack.enter_context(wrap(runner, "profile_cudagraph_memory", self._estimate_graphs))
            stack.enter_context(self._keeping_media_reserve())
            room = int(self.worker.determine_available_memory())
        profile.require_call()
        return room

    def _keeping_media_reserve(self) -> Patch:
        """vLLM refuses if this leaves nothing. The core then does so too, within the error."""

        def reserve(real: Any, room: int, *arguments: Any) -> int:
            return room - (_AMPLE_BYTES - int(real(_AMPLE_BYTES, *arguments)))

        return wrap(home_of("Worker", _WORKER), "reserve_mm_ipc_gpu_memory", reserve, optional=True)

    def _profile(self, real: Any, *arguments: Any, **options: Any) -> None:
        ledger = self.ledger
        ledger.take_outside(self.unseen.libraries)
        before = ledger.allocated
        ledger.reset_peak()
        try:
            with _as_limit("run its dummy batch"):
                real(*arguments, **options)
        except NotJudgedError as limit:
            self.limit = NotJudgedError(str(limit))  # Its traceback would keep tensors alive.
        # A step that was not counted may have had a higher peak, or may not have run at all.
        counted = ledger.peak - before
        self._peak_error = (
            max(self.unseen.encoder - counted, self._bytes_to_compile() - counted, 0) // 2
        )
        self.activation_bytes = counted + self._peak_error
        ledger.borrow(before + self.activation_bytes - ledger.allocated)

    def _bytes_to_compile(self) -> int:
        """With a cold cache, the compiler times a kernel on a copy of the embedding table."""
        config = self.config
        if (
            not versions.compiles(config)
            or config.model_config.is_multimodal_model
            or config.parallel_config.tensor_parallel_size > 1
            or self._stage
        ):
            return 0
        kind = find("VocabParallelEmbedding", "model_executor.layers.vocab_parallel_embedding")
        tables = (
            each.weight
            for each in self.worker.model_runner.get_model().modules()
            if type(each) is kind and hasattr(each, "weight")
        )
        return max((each.nbytes for each in tables), default=0)

    def _step(self, name: str, real: Any, *arguments: Any, **options: Any) -> Any:
        """A step of the dummy batch. Most run again once the cache is there."""
        ledger = self.ledger
        peak = ledger.peak
        ledger.reset_peak()
        result = real(*arguments, **options)
        self._steps[name] = max(self._steps[name], ledger.peak - ledger.allocated)
        if name == "sampler" or versions.warms_up_whole_batch(self.config):
            self.warm_up_bytes = max(self.warm_up_bytes, self._steps[name])
        ledger.peak = max(ledger.peak, peak)
        return result

    def batch(self) -> Batch:
        scheduler = self.config.scheduler_config
        has_encoder = versions.profiles_an_encoder(self.config)
        counted = self.activation_bytes - self._peak_error
        return Batch(
            scheduler.max_num_seqs,
            scheduler.max_num_batched_tokens,
            **self._steps,
            encoder=counted if has_encoder and counted > 1.5 * max(self._steps.values()) else 0,
            unseen_encoder=self.unseen.encoder,
            compiler=self._bytes_to_compile(),
            holds_context=versions.batch_grows_with_context(self.config),
        )

    def quantisable_bytes(self) -> int:
        """Of the matrices in the decoder's layers, if they need not all be loaded first."""
        fits = self.loading_high_water + self.unseen.start_error < self.ledger.total
        if self.config.model_config.quantization or not (
            fits or versions.can_quantise_while_loading()
        ):
            return 0
        parameters = self.worker.model_runner.get_model().named_parameters()
        return sum(
            each.nbytes
            for name, each in parameters
            if each.ndim > 1 and each.element_size() == 2 and _IN_A_LAYER.search(name)
        )

    def _estimate_graphs(self, real: Any) -> int:
        """The small cache that vLLM makes for this is real. The capture is the table's."""
        runner = self.worker.model_runner
        has_asked = []

        def capture(*_: object, **__: object) -> Any:
            has_asked.append(True)
            self.ledger.take_outside(self.unseen.graphs)
            self.ledger.take_outside(-self.unseen.graphs)
            return [] if dispatcher else 0

        dispatcher = getattr(runner, "cudagraph_dispatcher", None)
        with replace(
            *((dispatcher, "get_capture_descs") if dispatcher else (runner, "capture_model")),
            capture,
        ):
            real()
        return self.unseen.graph_estimate if has_asked else 0

    def _warm_up(self) -> Any:
        """What `compile_or_warm_up_model` allocates, and gives back."""
        worker = self.worker
        self.ledger.take_outside(self.unseen.graphs)
        self.ledger.borrow(self.warm_up_bytes)
        cache = getattr(worker.model_runner, "extensible_kv_cache", None)
        if cache is None:
            return None
        blocks = find("measure_kv_cache_blocks", _WORKER)(
            cache,
            self.config,
            worker.device,
            init_free_memory=self.free_at_start,
            requested_memory=int(worker.requested_memory),
        )
        self.final_room = blocks * cache.bytes_per_block
        self.room_step = cache.physical_bytes_for(1)
        return find("CompilationTimes", _WORKER)(0.0, 0.0, num_kv_blocks=blocks)
