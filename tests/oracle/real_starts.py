"""Really starts an engine on a model. This runs in the engine's interpreter, without archreg."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path
from typing import Any

from .families import FAMILIES

_KV_CACHE_BYTES = 128 << 20


def prepare_transformers() -> None:
    for name in ("modeling_layers", "modeling_utils", "models.auto.processing_auto"):
        importlib.import_module(f"transformers.{name}")
    importlib.import_module("torch._dynamo")


@functools.cache
def _vllm_parser() -> Any:
    serve: Any = importlib.import_module("vllm.entrypoints.cli.serve")
    parsing: Any = importlib.import_module("vllm.utils.argparse_utils")
    return serve.make_arg_parser(parsing.FlexibleArgumentParser())


def prepare_vllm() -> None:
    _vllm_parser()
    for name in ("engine.llm_engine", "worker.cpu_worker", "attention.backends.cpu_attn"):
        importlib.import_module(f"vllm.v1.{name}")
    for name in ("llama", "mixtral", "transformers"):
        importlib.import_module(f"vllm.model_executor.models.{name}")
    # vLLM inspects each class in a new interpreter, only to keep CUDA out of this one.
    registry: Any = importlib.import_module("vllm.model_executor.models.registry")
    registry._run_in_subprocess = lambda inspect: inspect()


def start_transformers(family: str, model: Path, arguments: list[str]) -> None:
    """What a user's script does, or with arguments what `transformers serve` does."""
    transformers: Any = importlib.import_module("transformers")
    if arguments:
        uvicorn: Any = importlib.import_module("uvicorn")
        uvicorn.Server.run = lambda *_, **__: None  # The model is loaded before it would listen.
        program: Any = importlib.import_module("transformers.cli.transformers")
        program.app(["serve", str(model), *arguments], standalone_mode=False)
        return
    if FAMILIES[family].has_tokenizer:
        transformers.AutoTokenizer.from_pretrained(model)
    if FAMILIES[family].files:
        transformers.AutoProcessor.from_pretrained(model)
    getattr(transformers, FAMILIES[family].auto_class).from_pretrained(model)


def start_vllm(family: str, model: Path, arguments: list[str]) -> None:
    """What `vllm serve` does before it listens, with the engine and its worker in this process."""
    serve: Any = importlib.import_module("vllm.entrypoints.cli.serve")
    vllm: Any = importlib.import_module("vllm")
    options = _vllm_parser().parse_args([str(model), *arguments])
    serve.validate_parsed_serve_args(options)
    options.model, options.kv_cache_memory_bytes = str(model), _KV_CACHE_BYTES
    config = vllm.AsyncEngineArgs.from_cli_args(options).create_engine_config()
    if config.parallel_config.world_size > 1:
        raise SystemExit("too few cores for several ranks")
    vllm.LLMEngine.from_vllm_config(config)


# What is prepared before the forks is what makes a start cheap.
PREPARATIONS = {"transformers": prepare_transformers, "vllm": prepare_vllm}
STARTS = {"transformers": start_transformers, "vllm": start_vllm}
