"""Asks an engine for architectures, and sends the results."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable

from .channel import Channel
from .dependencies import Dependencies
from .engine import Description, Engine, Removal
from .evidence import facts_about, files_of


def _is_transferable(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return all(isinstance(item, str) for item in value)
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, (bool, int, str))


def send_exception(
    channel: Channel,
    dependencies: Dependencies,
    record: list[str],
    error: BaseException,
    engine: str,
) -> None:
    # A file name that is not UTF-8 holds surrogates, which JSON readers refuse.
    text = json.dumps(facts_about(error, engine), ensure_ascii=False)
    channel.send(*record, text.encode(errors="replace"))
    dependencies.report_files(channel, files_of(error))


def _send_description(channel: Channel, name: str, description: Description) -> None:
    channel.send("architecture", name)
    channel.send(
        "served", name, description.implementation, description.resolved_as, description.via
    )
    for key, value in description.capabilities.items():
        if _is_transferable(value):
            channel.send("capability", name, key, "json", json.dumps(value))
        else:
            channel.send("capability", name, key, "string", f"<unconverted> {value!r}")


def describe_all(
    engine: Engine, names: Iterable[str], channel: Channel, dependencies: Dependencies
) -> None:
    failures: dict[str, BaseException] = {}
    for name in names:
        module = engine.modules.get(name, name)
        # A second import of a module that failed halfway may fail in some other way.
        error = failures.get(module)
        outcome = None
        if error is None:
            try:
                outcome = engine.describe(name)
            except Exception as raised:
                error = raised
                if module not in sys.modules:
                    failures[module] = raised
        if error is not None:
            send_exception(channel, dependencies, ["exception", name], error, engine.package)
        elif isinstance(outcome, Removal):
            channel.send("removed", name, outcome.last_version, outcome.plugin)
        elif outcome is not None:
            _send_description(channel, name, outcome)
    dependencies.report(channel)
