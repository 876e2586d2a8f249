"""The code that a launch brings may read files of its own, on which the verdict then rests."""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import Any

from archreg_worker.rehearsal import Rehearsal

# Skeletons lie in scratch folders, which are gone afterwards.
_PASSING = re.compile(r"^/(proc|sys|dev)/|/archreg-scratch-|\.pyc$")


def follow_its_files(rehearsal: Rehearsal, options: Any) -> None:
    classes = (options.worker_cls, options.worker_extension_cls, options.scheduler_cls)
    names = (each for each in (*options.middleware, *classes) if isinstance(each, str))
    packages = {name.partition(".")[0] for name in names if "." in name} - {"vllm"}

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or arguments[2] & os.O_ACCMODE:
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        is_own = any(str(each).partition(".")[0] in packages for each in modules)
        if is_own and not _PASSING.search(path):
            rehearsal.depend_on_file(path)

    if packages:
        sys.addaudithook(on_event)
