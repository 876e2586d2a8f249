"""Steps outside the HTTP server that fail on an argument or a variable which the parser took."""

from __future__ import annotations

import contextlib
import importlib
import io
import logging
import os
from types import SimpleNamespace
from typing import Any

from archreg_worker.patches import replace, silence, wrap

from .blame import blaming
from .stages import find


def configure_logs(options: Any) -> None:
    """Its handlers are made, and then get nothing: they may lead to files and other hosts."""
    logging.disable()
    is_from_file = os.environ.get("SGLANG_LOGGING_CONFIG_PATH")
    culprit = "SGLANG_LOGGING_CONFIG_PATH" if is_from_file else "--log-level"
    with silence(logging.FileHandler, "_open", io.StringIO()), blaming(culprit):
        find("entrypoints.engine", "configure_logger")(options)


def check_extensions(options: Any, manager: Any) -> None:
    """The modules and classes that the launch names are imported. None of them is started."""
    context = find("runtime_context")
    for hook in context.get_observability().forward_hooks or ():
        if hook.get("target_modules") and hook.get("hook_factory"):
            with blaming("--forward-hooks", hook["hook_factory"]):
                find("model_executor.hook_manager", "resolve_callable")(hook["hook_factory"])
    if (sidecar := context.get_serving().sidecar) is not None:
        with blaming("--sidecar", sidecar):
            _import_sidecar(sidecar)
    memory = context.get_memory()
    if memory.enable_hierarchical_cache and memory.hicache_storage_backend:
        with blaming("--hicache-storage-backend", memory.hicache_storage_backend_extra_config):
            _import_storage(memory)
    # The usual backend takes a second to index a vocabulary, and SGLang does without if it fails.
    is_usual = context.get_exec().kernel.grammar_backend == "xgrammar"
    is_strict = context.get_serving().enable_strict_thinking
    if manager.tokenizer is not None and (is_strict or not is_usual):
        config = manager.model_config
        with blaming("--enable-strict-thinking" if is_usual else "--grammar-backend"):
            find("constrained.base_grammar_backend", "create_grammar_backend")(
                options,
                manager.tokenizer,
                config.vocab_size,
                config.hf_eos_token_id,
                think_end_ids=config.think_end_ids,
            )


def _import_sidecar(name: str) -> None:
    def import_idle(real: Any, wanted: str, *more: Any) -> Any:
        module = real(wanted, *more)
        if wanted == name and callable(getattr(module, "main", None)):
            silence(module, "main")
        return module

    home = find("entrypoints.sidecar")
    silence(home, "kill_itself_when_parent_died")
    with wrap(importlib, "import_module", import_idle):
        home._run_sidecar(name, [], "")


class _Imported(BaseException):
    """The storage's class is there. Its constructor would connect to the store."""


def _import_storage(memory: Any) -> None:
    def stop(*_: object) -> None:
        raise _Imported

    controller = find("mem_cache.hybrid_cache.hybrid_cache_controller", "HybridCacheController")
    extra = controller.parse_storage_backend_extra_config(
        memory.hicache_storage_backend_extra_config
    )
    factory = find("mem_cache.storage.backend_factory", "StorageBackendFactory")
    replace(factory, "_create_builtin_backend", stop)
    wrap(factory, "_load_backend_class", lambda load, *names: load(*names) and stop)
    with contextlib.suppress(_Imported):
        settings = SimpleNamespace(extra_config=extra[0])
        factory.create_backend(memory.hicache_storage_backend, settings, None)
