"""The stages config and tokenizer: what SGLang's first process does before it starts the others."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import logging
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from archreg_worker.launch_program import start_program
from archreg_worker.meta_tensors import has_tokenizer, is_remote
from archreg_worker.options import report_options
from archreg_worker.patches import Patch, assign, home_of, replace, silence, wrap
from archreg_worker.pytorch.gpu_torch import check_kernels_exist
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, Stage
from archreg_worker.templates import bounded

from .blame import failed_test
from .ranks import highest_gpu, publish
from .stages import find, stage
from .unseen import total_by_nvidia_smi

_NEED_A_TOKENIZER: tuple[Stage, ...] = ("tokenizer", "serving")
_CHECKS_OF_ARGUMENTS = tuple(
    f"sglang.srt.{name}" for name in ("server_args", "arg_groups.", "runtime_context")
)


class UsageError(Exception):
    """What the parser would print before it exits, or a check of the arguments would raise."""

    __module__ = "builtins"  # Its line is quoted to users, who know no module of the adapter's.


@contextlib.contextmanager
def _as_usage_errors() -> Iterator[None]:
    """Only the place of these errors tells them from those of the model's config."""
    try:
        yield
    except (ValueError, AssertionError, RuntimeError, ZeroDivisionError) as error:
        *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
        module = str(frame.f_globals.get("__name__"))
        if isinstance(error, NotImplementedError) or not module.startswith(_CHECKS_OF_ARGUMENTS):
            raise
        raise UsageError(str(error) or f"It needs {failed_test(error)}.") from error


def _start_program(rehearsal: Rehearsal) -> None:
    """`sglang serve` wants the model on its command line, and the module takes it from anywhere."""
    if (program := rehearsal.program) is None:
        return
    words = [] if program.is_module else ["serve"]
    words += ["--model-path", rehearsal.model] if program.names_model else []
    arguments = find("server_args", "ServerArgs")
    start_program(rehearsal, [*words, *rehearsal.arguments], arguments, "add_cli_args")


def _reporting_options(rehearsal: Rehearsal) -> Patch:
    def add(real: Callable[[Any], None], parser: Any) -> None:
        real(parser)
        levels = home_of("LOG_LEVELS", "uvicorn.config").LOG_LEVELS
        common = [each for each in levels if hasattr(logging, each.upper())]
        algorithms = find("speculative.spec_info", "SpeculativeAlgorithm").__members__
        choices = {
            "--log-level": common,
            "--log-level-http": levels,
            "--speculative-algorithm": [each for each in algorithms if each != "NONE"],
        }
        report_options(rehearsal, parser, choices)

    return wrap(find("server_args", "ServerArgs"), "add_cli_args", add)


def _report_own_context(rehearsal: Rehearsal) -> None:
    """It is known just before SGLang refuses a longer one."""
    home = find("configs.model_config")

    def derive(real: Callable[..., None], config: Any, *arguments: Any, **options: Any) -> None:
        if not config.is_draft_model:
            longest = home.get_context_length(config.hf_text_config)
            rehearsal.report_memory(model_context_length=longest)
        real(config, *arguments, **options)

    wrap(home.ModelConfig, "_derive_context_length", derive)


def _parse(rehearsal: Rehearsal) -> Any:
    def refuse(_: object, status: int = 0, message: str | None = None) -> NoReturn:
        if status == 0:
            raise NotJudgedError("these arguments ask for help, and start nothing")
        raise UsageError((message or "").strip())

    replace(argparse.ArgumentParser, "exit", refuse)
    silence(argparse.ArgumentParser, "print_usage")
    silence(argparse.ArgumentParser, "print_help")
    serve = home_of("_extract_model_type_override", "sglang.cli.serve")
    backend, words = serve._extract_model_type_override(rehearsal.arguments)
    if backend not in ("auto", "llm"):
        raise NotJudgedError(f"archreg does not rehearse the backend {backend}")
    _start_program(rehearsal)
    with _reporting_options(rehearsal):
        prepare = find("server_args", "prepare_server_args")
        options = prepare(["--model-path", rehearsal.model, *words])
    assign(options, "trust_remote_code", rehearsal.trusts_remote_code)
    if options.device not in (None, "cuda"):
        raise NotJudgedError("archreg rehearses only SGLang's launches on CUDA")
    return options


@_as_usage_errors()
def configure(rehearsal: Rehearsal, dropped: Mapping[str, Exception]) -> tuple[Any, Any]:
    """Gives the server's arguments and the model's config, as its last rank has them."""
    # It would ask nvidia-smi, which tells of this host's GPU and not of the described one.
    memory = total_by_nvidia_smi(importlib.import_module("torch.cuda").mem_get_info()[1])
    silence(find("utils.common"), "get_nvgpu_memory_capacity", memory >> 20)
    options = _parse(rehearsal)
    _report_own_context(rehearsal)
    options.resolve_once()
    check_kernels_exist()
    engine = find("entrypoints.engine")
    engine._set_envs_and_config(options)
    options.check_server_args()
    if has_tokenizer(rehearsal.model):
        with bounded():
            engine.resolve_auto_parsers(options)
    sizes = engine.resolving_view(options)
    publish(options, sizes.pp_size - 1)

    config = find("configs.model_config", "ModelConfig").from_server_args(options)
    names = config.hf_config.architectures or []
    try:
        _, resolved = find("model_loader.utils", "get_model_architecture")(config)
    except ValueError:
        if cause := next((dropped[name] for name in names if name in dropped), None):
            raise cause from cause.__cause__
        raise
    rehearsal.report_architecture(resolved if resolved in names else names[0])
    rehearsal.report_memory(
        context_length=config.context_len, devices=sizes.tp_size * sizes.pp_size
    )
    return options, config


def check_count_of_gpus(rehearsal: Rehearsal) -> None:
    """SGLang does not count them. A rank without one fails as it selects its device."""
    needed, count = highest_gpu() + 1, importlib.import_module("torch.cuda").device_count()
    rehearsal.report_memory(device_count=rehearsal.choose_gpu().count)
    if needed <= count:
        return
    context = find("runtime_context")
    parallel, device = context.get_parallel(), context.get_device()
    ranks = parallel.tp_size * parallel.pp_size // parallel.nnodes
    if ranks > count:
        culprit = "--tp-size" if parallel.tp_size > 1 else "--pp-size"
    elif device.base_gpu_id or device.gpu_id_step > 1:
        culprit = "--base-gpu-id" if device.base_gpu_id else "--gpu-id-step"
    else:
        culprit = "--dp-size"
        rehearsal.note("try", f"--dp-size {count // ranks}")
    raise RuntimeError(f"With {culprit}, it needs {needed} GPUs on this host, which has {count}.")


def bare_manager(options: Any) -> Any:
    """The tokenizer manager with its config and tokenizer. The serving stage adds the rest."""
    manager = object.__new__(find("managers.tokenizer_manager", "TokenizerManager"))
    manager.server_args = options
    manager.init_model_config()
    manager.init_tokenizer_and_processor()
    return manager


def load_tokenizer(rehearsal: Rehearsal, options: Any) -> Any:
    """Gives the manager, if it has a tokenizer. If the launch lacks one, so does `serving`."""
    serving = find("runtime_context", "get_serving")()
    if serving.skip_tokenizer_init:
        rehearsal.waive("tokenizer", "the launch asks for none")
    elif is_remote(serving.tokenizer_path):
        for name in _NEED_A_TOKENIZER:
            rehearsal.leave_unjudged(name, f"{serving.tokenizer_path} is not on this host")
    elif serving.tokenizer_path == rehearsal.model and not has_tokenizer(rehearsal.model):
        for name in _NEED_A_TOKENIZER:
            rehearsal.skip(name, "there are no tokenizer files")
    else:
        with contextlib.suppress(NotJudgedError), stage(rehearsal, "tokenizer"):
            return bare_manager(options)
    return None
