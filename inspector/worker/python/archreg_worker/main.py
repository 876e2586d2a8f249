"""The worker's phases."""

from __future__ import annotations

import faulthandler
import gc
import importlib.util
import os
import site
import sys
import threading

from .channel import Channel
from .dependencies import Dependencies, shadowing_modules
from .describe import describe_all, send_exception
from .engine import Engine, UnrecognisedEngineError
from .forks import Forks, dump_stacks_before
from .warm_up import warm_up

_VARIABLES = [
    "PYTHONPATH",
    "PYTHONHOME",
    "PYTHONNOUSERSITE",
    "PYTHONUSERBASE",
    "PYTHONOPTIMIZE",
    "PYTHONWARNINGS",
    "PYENV_VERSION",
]


def _is_safe_to_fork() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return threading.active_count() == 1 and not (cuda is not None and cuda.is_initialized())


class Worker:
    """MODE is `direct` (no fork), `fork`, or `cold-fork` (with no shared modules imported first).

    With no NAME, every listed architecture is inspected.
    """

    def __init__(self, arguments: list[str]) -> None:
        adapter, timeout, jobs, self._mode, *self._names = arguments
        self._timeout = float(timeout)
        self._jobs = int(jobs)
        self._channel = Channel(3)
        self._dependencies = Dependencies()
        spec = importlib.util.spec_from_file_location("archreg_adapter", adapter)
        if spec is None or spec.loader is None:
            raise ImportError(adapter)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self._adapter: type[Engine] = module.Adapter

    def run(self, imported_by_worker: set[str]) -> None:
        faulthandler.enable(2)
        dump_stacks_before(self._timeout)
        gc.disable()  # Importing makes little garbage, and collecting is a fifth of its time.
        del sys.argv[1:]
        self._declare()
        self._uncover_shadows(imported_by_worker)
        self._channel.send("phase", "load")
        engine = self._load()
        if engine is not None:
            self._describe(engine)
        self._dependencies.report(self._channel)
        self._channel.send("phase", "exit")
        self._renew_deadline("exit")

    def _renew_deadline(self, activity: str) -> None:
        self._channel.send("progress", activity)
        dump_stacks_before(self._timeout)

    def _declare(self) -> None:
        self._dependencies.report(self._channel)
        has_user_site = site.ENABLE_USER_SITE and os.path.isdir(site.getusersitepackages())
        for name in (*_VARIABLES, *self._adapter.variables, *(["HOME"] if has_user_site else [])):
            self._channel.send("variable", name)
        for name in self._adapter.formats:
            self._channel.send("format", name)

    def _uncover_shadows(self, imported_by_worker: set[str]) -> None:
        """The worker has the real modules, but the engine must get what it would get without it."""
        shadows = shadowing_modules()
        for name, copies in shadows.items():
            self._channel.send("shadow", name, copies[0], copies[1])
        if not shadows.keys().isdisjoint(imported_by_worker):
            for name in imported_by_worker:
                if not name.startswith("archreg_"):
                    del sys.modules[name]

    def _send_exception(self, kind: str, error: BaseException) -> None:
        send_exception(self._channel, self._dependencies, [kind], error, self._adapter.package)

    def _load(self) -> Engine | None:
        try:
            engine = self._adapter()
        except UnrecognisedEngineError as error:
            self._channel.send("error", str(error))
            return None
        except Exception as error:
            self._send_exception("load_exception", error)
            return None
        self._channel.send("version", engine.version)
        self._channel.send("listed", " ".join(engine.modules))
        self._channel.send("indirect", " ".join(sorted(set(engine.indirect_names))))
        for doubt in engine.doubts:
            self._send_exception("doubt", doubt)
        return engine

    def _describe(self, engine: Engine) -> None:
        groups: dict[str, list[str]] = {}
        for name in self._names or engine.modules:
            groups.setdefault(engine.modules.get(name, name), []).append(name)
        if self._mode == "direct":
            self._dependencies.report(self._channel)
            self._channel.send("phase", "describe")
            describe_all(engine, self._names, self._channel, self._dependencies)
            return

        faulthandler.cancel_dump_traceback_later()  # Its thread must not be there at a fork.
        is_clean = self._mode == "cold-fork" or warm_up(groups, self._channel)
        if not is_clean or not _is_safe_to_fork():
            self._channel.send("unsafe_fork")
        self._dependencies.report(self._channel)
        self._channel.send("phase", "describe")
        forks = Forks(
            self._channel,
            self._timeout,
            lambda names, channel: describe_all(engine, names, channel, self._dependencies),
        )
        try:
            forks.run(groups.values(), self._jobs)
        except Exception as error:  # Models are imported in the forks, so this is not theirs.
            self._channel.send("trouble", f"{type(error).__name__}: {error}")
