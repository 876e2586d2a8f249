"""Tells the limits of a rehearsal from the engine's refusals."""

from __future__ import annotations

import contextlib
import json
import os
import re
import traceback
from collections.abc import Iterator

from archreg_worker.evidence import chain_of
from archreg_worker.meta_tensors import limit_of_meta_tensors
from archreg_worker.rehearsal import NeedsDeviceError, NotJudgedError, Rehearsal, Stage

_DOWNLOAD_ERRORS = ("LocalEntryNotFoundError", "OfflineModeIsEnabled")
_DEVICE_CHECKS = re.compile(r"validate_environment|_?flash_attn\w*|_lazy_init")
_DEVICE = re.compile(r"\b(GPUs?|CUDA|XPU|NVIDIA|on CPU)\b")


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")


def _limit_behind(error: Exception, stage: Stage) -> NotJudgedError | None:
    if any(type(each).__name__ in _DOWNLOAD_ERRORS for each in chain_of(error)):
        return NotJudgedError("it needs files from the hub, and a rehearsal downloads nothing")
    site = traceback.extract_tb(error.__traceback__)[-1].name
    text = str(error)
    if _DEVICE_CHECKS.fullmatch(site) and _DEVICE.search(text) and "pip install" not in text:
        return NeedsDeviceError(f"it needs a GPU: {_first_line(error)}")
    # A real start builds on the meta device too, so what fails on it there is a true refusal.
    return limit_of_meta_tensors(error) if stage == "weights" else None


def _file_being_parsed(error: Exception, folder: str) -> str:
    """An error of JSON holds the text that was wrong, but not the name of its file."""
    for each in chain_of(error):
        if not isinstance(each, json.JSONDecodeError):
            continue
        size = len(each.doc.encode(errors="replace"))
        for entry in os.scandir(folder):
            # Reading in text mode may have halved the line ends.
            if entry.name.endswith(".json") and size <= entry.stat().st_size <= 2 * size:
                with open(entry, encoding="utf-8", errors="replace") as file:
                    if file.read() == each.doc:
                        return entry.path
    return ""


def _key_that_holds(value: str, folder: str) -> str:
    """A table that lacks a config's value gives a bare KeyError, which does not say what it is."""
    keys: list[str] = []

    def look_at(entries: dict[str, object]) -> None:
        keys.extend(
            key
            for key, held in entries.items()
            if held == value or (isinstance(held, list) and value in held)
        )

    with contextlib.suppress(OSError, ValueError), open(f"{folder}/config.json", "rb") as file:
        json.load(file, object_hook=look_at)
    return keys[0] if keys else ""


@contextlib.contextmanager
def judging(rehearsal: Rehearsal, stage: Stage) -> Iterator[None]:
    """A stage in which only the engine's own refusals count as such."""
    with rehearsal.stage(stage):
        try:
            yield
        except NotJudgedError:
            raise
        except Exception as error:
            if limit := _limit_behind(error, stage):
                raise limit from error
            if file := _file_being_parsed(error, rehearsal.model):
                rehearsal.note("file", file)
            value = error.args[0] if isinstance(error, KeyError) and error.args else None
            if isinstance(value, str) and (key := _key_that_holds(value, rehearsal.model)):
                raise LookupError(f"transformers has no {key} named '{value}'") from error
            raise
