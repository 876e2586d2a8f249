"""vLLM's start-up, stage by stage."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from archreg_worker.evidence import chain_of
from archreg_worker.meta_tensors import has_weights, limit_of_meta_tensors
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage

from . import described_gpu, frontend, memory, parts
from .internals import using, work_in_this_process
from .launch import Launch, is_remote
from .loading import Loading, quantises_while_loading
from .ranks import become_rank
from .remedies import blame_an_argument
from .tally import Tally

_OFFLINE = re.compile(
    r"LocalEntryNotFoundError|OfflineModeIsEnabled|ConnectError|ConnectionError"
    r"|Invalid repository ID or local directory specified: '\w[\w.-]*/[\w.-]+'"
)


def _limit_behind(error: Exception, folder: str) -> NotJudgedError | None:
    if limit := limit_of_meta_tensors(error):
        return limit
    if any(_OFFLINE.search(f"{type(each).__name__}: {each}") for each in chain_of(error)):
        return NotJudgedError("it needs files from a hub, and a rehearsal stays offline")
    is_bare = not has_weights(folder) and frontend.lacks_processor(folder)
    if is_bare and frontend.came_from_processor(error):
        return NotJudgedError("this model is built with its processor, whose files are absent")
    return None


@contextlib.contextmanager
def _stage(rehearsal: Rehearsal, name: Stage) -> Iterator[None]:
    with rehearsal.stage(name), described_gpu.without_device():
        try:
            yield
        except Exception as error:
            limit = _limit_behind(error, rehearsal.model)
            if limit is None or limit is error:
                raise
            raise limit from error


def rehearse(rehearsal: Rehearsal) -> None:
    with _stage(rehearsal, "config"):
        work_in_this_process()
        start = _Start(rehearsal)
    start.run()


class _Start:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._stage = functools.partial(_stage, rehearsal)
        self._loading = Loading(rehearsal)
        self._launch = Launch(rehearsal)
        self._tally = Tally(self._loading.checkpoint, self._loading.operations)
        self._loads_weights = self._launch.has_weights
        self._is_tally_whole = True
        self._most_weights_bytes = 0

    def run(self) -> None:
        with self._blaming_arguments(None), self._stage("config"):
            config = self._launch.configure()
        self._report_config(config)
        with contextlib.suppress(NotJudgedError):
            self._load_tokenizer(config)
        if not self._launch.has_weights:
            self._rehearsal.skip("weights", "there are no weight files")
        elif config.load_config.load_format == "dummy":
            self._rehearsal.skip("weights", "the launch asks for random weights")
            self._loads_weights = False

        # The stages of a pipeline hold different layers, so a rank of each is rehearsed.
        parallel, configs = config.parallel_config, []
        for stage in range(parallel.pipeline_parallel_size):
            with self._blaming_arguments(stage), self._stage("build"):
                configs.append(self._launch.configure() if stage else config)
                model = self._build(configs[-1], stage)
            with using(configs[-1]):
                self._fill(model, configs[-1], stage == parallel.pipeline_parallel_size - 1)
        if self._loads_weights and self._is_tally_whole:
            self._tally.report(self._rehearsal, not parallel.enable_expert_parallel)
        with self._stage("build"), using(configs[-1]):
            memory.plan_kv_cache(self._rehearsal, configs)

    def _report_config(self, config: Any) -> None:
        model = config.model_config
        # Where its Transformers backend serves a model, vLLM names the backend.
        is_own = model.architecture in model.architectures
        self._rehearsal.report_architecture(
            model.architecture if is_own else model.architectures[0]
        )
        self._rehearsal.report_memory(
            context_length=model.max_model_len,
            devices=config.parallel_config.world_size_across_dp,
        )

    def _build(self, config: Any, stage: int) -> Any:
        become_rank(config, stage)
        with using(config):
            return self._loading.build(config, config.model_config)

    @contextlib.contextmanager
    def _blaming_arguments(self, stage: int | None) -> Iterator[None]:
        """`stage` is the stage of the pipeline that is being built, if any is."""

        def attempt(**changes: object) -> Any:
            with contextlib.suppress(Exception), described_gpu.without_device():
                config = self._launch.configure(**changes)
                if stage is not None or "max_model_len" not in changes:
                    last = config.parallel_config.pipeline_parallel_size - 1
                    with contextlib.suppress(NotJudgedError):
                        self._build(config, min(stage or 0, last))
                return config
            return None

        try:
            yield
        except NotJudgedError:
            raise
        except Exception:
            blame_an_argument(self._rehearsal, self._launch.options, attempt)
            raise

    def _load_tokenizer(self, config: Any) -> None:
        rehearsal, model = self._rehearsal, config.model_config
        if model.skip_tokenizer_init:
            rehearsal.skip("tokenizer", "the launch asks for none")
        elif self._launch.lacks_tokenizer:
            frontend.withhold_tokenizer()
            if is_remote(model.tokenizer):
                rehearsal.leave_unjudged("tokenizer", f"{model.tokenizer} is not on this host")
            else:
                rehearsal.skip("tokenizer", "there are no tokenizer files")
        else:
            with self._stage("tokenizer"):
                frontend.load_tokenizer(rehearsal, config)
                frontend.set_up_requests(config, self._launch.options)

    def _fill(self, model: Any, config: Any, is_last_stage: bool) -> None:
        """All that a worker does between building its model and asking for a KV cache."""
        size = None if quantises_while_loading(model) else memory.weights_bytes([model])
        if self._loads_weights:
            with self._part_of_the_weights():
                excused = self._load(model, config, config.model_config, config.load_config)
                self._count(model, config, excused)
                self._loading.tie_again(model, config.model_config)
                size = size and memory.weights_bytes([model])
                if self._loading.process(model, config.model_config) and size is None:
                    size = memory.weights_bytes([model])
        if config.lora_config or self._launch.options.lora_modules:
            with contextlib.suppress(NotJudgedError):
                self._add_adapters(model, config)
        if is_last_stage and parts.has_draft_model(config):
            before = memory.weights_bytes([model])
            drafts = self._add_draft(model, config)
            size = size and size + memory.weights_bytes([model, *drafts]) - before
        if size is not None:
            self._most_weights_bytes = max(self._most_weights_bytes, size)
            self._rehearsal.report_memory(weights_bytes=self._most_weights_bytes)

    @contextlib.contextmanager
    def _part_of_the_weights(self) -> Iterator[None]:
        try:
            with self._stage("weights"):
                yield
        except NotJudgedError:
            self._is_tally_whole = False

    def _load(self, model: Any, config: Any, model_config: Any, load_config: Any) -> set[str]:
        is_whole = _ranks_sharing_a_tensor(config) == 1
        return self._loading.load(model, model_config, load_config, is_whole)

    def _count(self, model: Any, config: Any, excused: set[str]) -> None:
        self._tally.count(model, excused, _ranks_sharing_a_tensor(config))

    def _add_adapters(self, model: Any, config: Any) -> None:
        stage: Stage = "weights" if self._loads_weights else "build"
        with self._stage("build"), self._loading.without_values():
            runner = parts.lora_runner(config, model)
            requests = parts.adapters_of(self._launch.options, config)
        for path, request in requests.items():
            if is_remote(path):
                self._rehearsal.leave_unjudged(stage, f"the adapter {path} is not on this host")
                continue
            with parts.judging(self._rehearsal, f"the adapter {request.lora_name}"):  # noqa: SIM117
                with self._stage(stage), self._loading.without_values():
                    runner.add_lora(request)

    def _add_draft(self, target: Any, config: Any) -> list[Any]:
        folder = config.speculative_config.draft_model_config.model
        loads = self._loads_weights and has_weights(folder)
        drafts: dict[Any, set[str]] = {}

        def load_model(loader: Any, vllm_config: Any, model_config: Any, prefix: str = "") -> Any:
            vllm_config.device_config.device = config.device_config.device
            draft = self._loading.build(vllm_config, model_config, prefix)
            drafts[draft] = (
                self._load(draft, config, model_config, loader.load_config) if loads else set()
            )
            return draft

        if self._loads_weights and not loads:
            self._rehearsal.leave_unjudged("weights", "the draft model has no weight files")
        stage = self._stage("weights" if loads else "build")
        with contextlib.suppress(NotJudgedError):  # noqa: SIM117
            with parts.judging(self._rehearsal, "the draft model"), stage:
                with self._loading.without_values():
                    parts.load_draft(config, target, load_model)
                # Only now does the draft hold the embeddings that it borrows from the target.
                borrowed = set(map(id, target.parameters()))
                for draft, excused in drafts.items() if loads else ():
                    excused |= {
                        name for name, each in draft.named_parameters() if id(each) in borrowed
                    }
                    self._count(draft, config, excused)
        return list(drafts)


def _ranks_sharing_a_tensor(config: Any) -> int:
    parallel = config.parallel_config
    return int(parallel.world_size_across_dp // parallel.pipeline_parallel_size)
