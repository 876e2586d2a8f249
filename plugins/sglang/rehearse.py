"""SGLang's start-up, stage by stage."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Mapping

from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from .blame import blaming_json
from .launch import check_count_of_gpus, configure, load_tokenizer
from .memory import judge_memory
from .runner import Runner
from .serving import judge_serving
from .stages import find, stage


def import_shared_modules() -> None:
    """Every start needs these, so forks had better find them imported."""
    with contextlib.suppress(NotJudgedError):
        for name in ("entrypoints.engine", "managers.scheduler", "model_executor.model_runner"):
            find(name)
    with contextlib.suppress(Exception):  # A variable can break it, which its own stage reports.
        find("entrypoints.http_server")


def rehearse(rehearsal: Rehearsal, dropped: Mapping[str, Exception]) -> None:
    """`dropped` has the failure of each architecture that SGLang's registry has lost."""
    gc.freeze()  # Python would otherwise spend seconds at its exit on collecting SGLang's modules.
    with stage(rehearsal, "config"), blaming_json(rehearsal.arguments):
        options, config = configure(rehearsal, dropped)
        check_count_of_gpus(rehearsal)
    manager = load_tokenizer(rehearsal, options)
    runner = Runner(rehearsal, options, config)
    roomier = ""
    with contextlib.suppress(NotJudgedError):
        runner.run()
        roomier = judge_memory(rehearsal, options)
    if manager is not None or options.skip_tokenizer_init:
        judge_serving(rehearsal, options, manager, runner.embeddings)
    if roomier:  # It is for `fit`, and would cure no refusal of the server's.
        rehearsal.note("try", roomier)
