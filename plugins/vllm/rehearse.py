"""vLLM's start-up, stage by stage."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from archreg_worker.meta_tensors import limit_of_meta_tensors
from archreg_worker.rehearsal import Rehearsal, Stage

from . import described_gpu
from .internals import find, using, work_in_this_process
from .launch import Launch
from .no_storage import HollowOperations, new_tensors_hollow
from .ranks import become_rank


@contextlib.contextmanager
def _stage(rehearsal: Rehearsal, name: Stage) -> Iterator[None]:
    with rehearsal.stage(name), described_gpu.without_device():
        try:
            yield
        except Exception as error:
            limit = limit_of_meta_tensors(error)
            if limit is None or limit is error:
                raise
            raise limit from error


def rehearse(rehearsal: Rehearsal) -> None:
    with _stage(rehearsal, "config"):
        work_in_this_process()
        config: Any = Launch(rehearsal).configure()
    with _stage(rehearsal, "build"):
        become_rank(config)
        dtype = find("set_default_torch_dtype", "utils.torch_utils")(config.model_config.dtype)
        with using(config), dtype, HollowOperations(), new_tensors_hollow():
            find("initialize_model", "model_executor.model_loader.utils")(config)
