"""vLLM's start-up, stage by stage."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any

from archreg_worker import chat, templates
from archreg_worker.patches import module_or_none
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import (
    choices,
    cpu_memory,
    described_gpu,
    frontend,
    gpu_memory,
    serve_command,
    shared_memory,
    versions,
)
from .environment import read_variables
from .internals import (
    current_platform,
    home_or_none,
    tell_why_inspections_fail,
    using,
    work_in_this_process,
)
from .launch import Launch, argument_parsers
from .loading import Loading, reads_plain_files
from .named_classes import import_classes
from .own_code import follow_its_files
from .parsers import blame_a_parser
from .ranks import become_rank
from .remedies import blame_a_split, blame_an_option, propose_usual_reading, propose_whole_experts
from .serving import Serving, template_sources
from .stages import stage
from .workers import Workers

_SHARED_MODULES = (
    "entrypoints.cli.serve",
    "v1.engine.core",
    "v1.engine.input_processor",
    "v1.worker.gpu.attn_utils",
    "v1.worker.gpu_worker",
    "compilation.decorators",
    "renderers.hf",
    "model_executor.kernels.linear",
    "model_executor.layers.activation",
    "model_executor.layers.layernorm",
    "model_executor.layers.logits_processor",
    "model_executor.layers.pooler",
    "model_executor.layers.rotary_embedding",
)


def import_shared_modules() -> None:
    """Every start needs these, so forks had better find them imported."""
    for name in _SHARED_MODULES:
        module_or_none(f"vllm.{name}")
    argument_parsers()
    home_or_none("run_server_worker")
    # Every model's decorators fill this cache.
    getattr(module_or_none("torch._dynamo.trace_rules"), "get_torch_obj_rule_map", dict)()


def rehearse(rehearsal: Rehearsal) -> None:
    def offer_choices(_: Exception) -> None:
        choices.report_registries(rehearsal, argument_parsers()[1])

    gc.freeze()  # Python would otherwise spend seconds at its exit on collecting vLLM's modules.
    with stage(rehearsal, "config"):
        rehearsal.depend_on_variables("VLLM_")
        serve_command.start_vllm(rehearsal)
        work_in_this_process()
        tell_why_inspections_fail()
        choices.report_parser(rehearsal, argument_parsers()[1])
        with _on_refusal(offer_choices):
            start = _Start(rehearsal)
        follow_its_files(rehearsal, start.options)
    with templates.bounded() as watch:
        try:
            with _on_refusal(offer_choices):
                start.run(watch)
        except Exception as error:
            if watch.failure is not None:
                chat.report_ended_start(rehearsal, error, watch, template_sources(start.options))
            raise


@contextlib.contextmanager
def _on_refusal(explain: Callable[[Exception], None]) -> Iterator[None]:
    try:
        yield
    except NotJudgedError:
        raise
    except Exception as error:
        with contextlib.suppress(Exception):  # The refusal stands without an explanation.
            explain(error)
        raise


class _Start:
    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._loading = Loading(rehearsal)
        self._launch = Launch(rehearsal)
        self.options = self._launch.options

    def run(self, watch: templates.Watch) -> None:
        rehearsal, launch = self._rehearsal, self._launch
        with _on_refusal(self._explain_config), stage(rehearsal, "config"):
            config = launch.configure()
            self._report_config(config)
        with stage(rehearsal, "config"):
            serve_command.dispatch(rehearsal, launch.options, launch.configure)
            own_worker = import_classes(rehearsal, launch, config)
            read_variables(rehearsal)
        front = None
        explain = functools.partial(self._explain_reading, "tokenizer")
        with contextlib.suppress(NotJudgedError), _on_refusal(explain):
            front = self._load_tokenizer(config)
        if own_worker:
            raise NotJudgedError(own_worker)

        # The stages of a pipeline hold different layers, so a rank of each is rehearsed.
        workers = Workers(rehearsal, self._loading, launch.options, self._wants_weights(config))
        count = config.parallel_config.pipeline_parallel_size
        built = []
        for number in range(count):
            explain = functools.partial(self._explain_build, config, number)
            with _on_refusal(explain), stage(rehearsal, "build"):
                config = launch.configure() if number else config
                model = self._build(config, number)
            with _on_refusal(functools.partial(self._explain_weights, config)), using(config):
                size = workers.load(model, config, is_last_stage=number == count - 1)
            built.append(cpu_memory.Built(config, size))
        workers.report_tensors(config)
        with contextlib.suppress(NotJudgedError):
            self._judge_memory(built)
        if launch.options.headless:
            rehearsal.waive("serving", "the launch has no API server")
        elif front is not None:
            with stage(rehearsal, "serving"):
                Serving(rehearsal, launch.options, front, watch).judge(model)
        elif launch.lacks_tokenizer and not launch.remote_tokenizer:
            rehearsal.skip("serving", "there are no tokenizer files")

    def _judge_memory(self, built: list[cpu_memory.Built]) -> None:
        rehearsal, launch = self._rehearsal, self._launch
        with contextlib.suppress(NotJudgedError), stage(rehearsal, "memory"):
            shared_memory.report_need(rehearsal, built[0].config)
        with stage(rehearsal, "memory"):
            if current_platform().is_cpu():
                cpu_memory.judge(rehearsal, built)
            else:
                has_processor = not (
                    launch.lacks_tokenizer or frontend.lacks_processor(rehearsal.model)
                )
                gpu_memory.judge(rehearsal, [launch.configure() for _ in built], has_processor)

    def _report_config(self, config: Any) -> None:
        model = config.model_config
        # Where its Transformers backend serves a model, vLLM names the backend.
        is_own = (
            model.architecture in model.architectures
            and not versions.uses_transformers_backend(model)
        )
        self._rehearsal.report_architecture(
            model.architecture if is_own else model.architectures[0]
        )
        self._rehearsal.report_memory(
            context_length=model.max_model_len,
            model_context_length=model.get_and_verify_max_len(None),
            devices=config.parallel_config.world_size_across_dp,
        )

    def _load_tokenizer(self, config: Any) -> frontend.Frontend | None:
        rehearsal, launch = self._rehearsal, self._launch
        if launch.options.skip_tokenizer_init:
            rehearsal.waive("tokenizer", "the launch asks for none")
            return frontend.Frontend(config)
        if launch.remote_tokenizer:
            frontend.withhold_tokenizer()
            rehearsal.leave_unjudged("tokenizer", f"{launch.remote_tokenizer} is not on this host")
        elif launch.lacks_tokenizer:
            frontend.withhold_tokenizer()
            rehearsal.skip("tokenizer", "there are no tokenizer files")
        else:
            with stage(rehearsal, "tokenizer"):
                return frontend.set_up(rehearsal, config)
        return None

    def _wants_weights(self, config: Any) -> bool:
        if config.load_config.load_format == "dummy":
            self._rehearsal.waive("weights", "the launch asks for random weights")
        elif not self._launch.has_weights and reads_plain_files(config.load_config):
            self._rehearsal.skip("weights", "there are no weight files")
        else:
            return True
        return False

    def _build(self, config: Any, pipeline_stage: int) -> Any:
        become_rank(config, pipeline_stage)
        with using(config):
            return self._loading.build(config, config.model_config)

    def _attempt(self, pipeline_stage: int | None, **changes: object) -> Exception | None:
        try:
            with described_gpu.without_device():
                config = self._launch.configure(**changes)
                if pipeline_stage is not None:
                    last = config.parallel_config.pipeline_parallel_size - 1
                    with contextlib.suppress(NotJudgedError):
                        self._build(config, min(pipeline_stage, last))
        except Exception as error:
            return error
        return None

    def _explain_config(self, error: Exception) -> None:
        rehearsal, launch, options = self._rehearsal, self._launch, self.options
        given = launch.given()
        with contextlib.suppress(Exception), described_gpu.without_device():
            if "max_model_len" in given:
                rehearsal.report_memory(model_context_length=(longest := launch.model_context()))
                if longest < options.max_model_len and "derived max_model_len" in str(error):
                    rehearsal.note("argument", f"--max-model-len {options.max_model_len}")
                    rehearsal.note("values", f"at most {longest}")
                    return
        blame_an_option(rehearsal, error, given, functools.partial(self._attempt, None))
        propose_usual_reading(rehearsal, "config", given)
        # Some versions make the reasoning parser with their config.
        if options.reasoning_parser:
            with described_gpu.without_device():
                tokenizer = versions.servers_tokenizer(launch.configure(reasoning_parser=""))
            blame_a_parser(rehearsal, error, options, tokenizer)

    def _explain_build(self, config: Any, pipeline_stage: int, error: Exception) -> None:
        attempt = functools.partial(self._attempt, pipeline_stage)
        blame_a_split(self._rehearsal, error, config, attempt)

    def _explain_weights(self, config: Any, error: Exception) -> None:
        if config.parallel_config.tensor_parallel_size > 1 and "divisible" in str(error):
            propose_whole_experts(self._rehearsal, config)
        self._explain_reading("weights", error)

    def _explain_reading(self, name: str, _: Exception) -> None:
        propose_usual_reading(self._rehearsal, name, self._launch.given())
