"""The worker's phases."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import cast

from .channel import Channel
from .engine import Engine, UnrecognisedEngineError
from .footprint import Footprint
from .forks import Forks, dump_stacks_before
from .gpus import has_chosen_gpu
from .import_questions import questions
from .rehearsal import Rehearsal, Stage, keep_engine_inside
from .replies import Replier
from .requests import Describe, Rehearse, Request, Round, parse_request, take_rounds
from .setups import Setup
from .shadows import shadowing_modules
from .shared_imports import SharedImports


def _is_safe_to_fork() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return threading.active_count() == 1 and not (cuda is not None and cuda.is_initialized())


def _import_adapter(path: str) -> type[Engine]:
    """The adapter is imported as a package, so that it can import the other files in its folder."""
    spec = importlib.util.spec_from_file_location(
        "archreg_adapter", path, submodule_search_locations=[os.path.dirname(path)]
    )
    if spec is None or spec.loader is None:
        raise ImportError(path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Bytecode would only litter the adapter's folder, which may be a user's own.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(module)
    finally:
        sys.dont_write_bytecode = writes_none
    adapter = getattr(module, "Adapter", None)
    if not (isinstance(adapter, type) and issubclass(adapter, Engine)):
        raise UnrecognisedEngineError(
            f"{path} defines no class Adapter that is derived from Engine"
        )
    return adapter


def _groups_of(
    requests: Iterable[Request], engine: Engine
) -> dict[tuple[str, ...] | Request, list[Request]]:
    """The requests that share a fork: a module's, or a rehearsal and the questions after it."""
    groups: dict[tuple[str, ...] | Request, list[Request]] = {}
    rehearsal: Request | None = None
    for request in requests:
        rehearsal = request if isinstance(request, Rehearse) else rehearsal
        key: tuple[str, ...] | Request | None = rehearsal
        if key is None and isinstance(request, Describe):
            with contextlib.suppress(Exception):  # Its own fork will show what is wrong.
                key = engine.modules_behind(request.name)
        groups.setdefault(key or request, []).append(request)
    return groups


class Worker:
    """MODE is `direct` (no fork), `fork`, `cold-fork` (with no shared modules imported first) or
    `warm`.

    A worker that forks and has no REQUEST describes every listed architecture. A warm one only sets
    its engine up by its REQUEST, and then answers the rounds that come on its standard input.
    """

    def __init__(self, arguments: list[str]) -> None:
        self._adapter_path, self._package, stages, timeout, jobs, self._mode, *requests = arguments
        self._stages = cast("list[Stage]", stages.split(","))
        self._timeout = float(timeout)
        self._jobs = int(jobs)
        self._requests = list(map(parse_request, requests))
        self._rehearsals = [each for each in self._requests if isinstance(each, Rehearse)]
        self._channel = Channel(3)
        self._rounds = take_rounds() if self._mode == "warm" else None
        self._footprint = Footprint()

    def run(self, imported_by_worker: set[str]) -> None:
        faulthandler.enable(2)
        dump_stacks_before(self._timeout)
        gc.disable()  # Importing makes little garbage, and collecting is a fifth of its time.
        del sys.argv[1:]
        self._footprint.report(self._channel)
        self._footprint.watch()
        if self._rehearsals:
            keep_engine_inside(self._rehearsals[0])
        self._channel.send("phase", "load")
        questions.is_importing = self._rounds is not None
        engine = self._load(imported_by_worker)
        if engine is not None and self._mode == "direct":
            self._begin_answering()
            self._replier(self._channel).answer_all(engine, self._requests)
        elif engine is not None and self._rounds is not None:
            self._stay_warm(engine, self._rounds)
        elif engine is not None:
            self._prepare_forks(engine)
            self._answer_in_forks(engine, self._requests or map(Describe, engine.modules))
        self._footprint.report(self._channel)
        self._channel.send("phase", "exit")
        self._channel.send("progress", "exit")
        gc.freeze()  # Or the interpreter looks through the whole engine for cycles as it ends.
        dump_stacks_before(self._timeout)

    def _replier(self, channel: Channel) -> Replier:
        return Replier(channel, self._footprint, self._package, self._stages)

    def _uncover_shadows(self, imported_by_worker: set[str]) -> None:
        """The worker has the real modules, but the engine must get what it would get without it."""
        shadows = shadowing_modules()
        for name, copies in shadows.items():
            self._channel.send("shadow", name, copies[0], copies[1])
        if not shadows.keys().isdisjoint(imported_by_worker):
            for name in imported_by_worker:
                if not name.startswith("archreg_"):
                    del sys.modules[name]

    def _load(self, imported_by_worker: set[str]) -> Engine | None:
        replier = self._replier(self._channel)
        try:
            try:
                adapter = _import_adapter(self._adapter_path)
            finally:
                self._uncover_shadows(imported_by_worker)
            if self._rehearsals:
                adapter.before_import(Rehearsal(self._rehearsals[0], self._channel, self._stages))
            engine = adapter()
            if not isinstance(getattr(engine, "modules", None), Mapping):
                raise UnrecognisedEngineError(
                    f"{self._adapter_path} does not set self.modules to a dict of names and modules"
                )
            replier.send_list(engine)
        except Exception as error:
            replier.send_failure(error)
            return None
        return engine

    def _begin_answering(self) -> None:
        self._footprint.report(self._channel)
        self._channel.send("phase", "describe")

    def _stay_warm(self, engine: Engine, rounds: Iterable[Round]) -> None:
        self._prepare_forks(engine)
        questions.is_importing = False
        self._note_doubts()
        self._begin_answering()
        self._channel.send("waiting")
        for each in rounds:
            if not each.is_enquiry:
                self._answer_in_forks(engine, each.requests)
            elif self._setup(engine).can_change_to(cast(Rehearse, each.requests[0])):
                self._channel.send("can_serve")
            self._channel.send("waiting")

    def _setup(self, engine: Engine) -> Setup:
        return Setup(self._rehearsals[0], engine, self._package, self._footprint.variables)

    def _answer_in_fork(self, engine: Engine, group: list[Request], channel: Channel) -> None:
        if isinstance(first := group[0], Rehearse):
            with self._footprint.paused():
                self._setup(engine).change_to(first)
            if has_chosen_gpu():  # The import has reported it, but not as this rehearsal's.
                Rehearsal(first, channel).count_gpus()
        self._replier(channel).answer_all(engine, group)

    def _prepare_forks(self, engine: Engine) -> None:
        faulthandler.cancel_dump_traceback_later()  # Its thread must not be there at a fork.
        if self._rehearsals:
            try:
                engine.import_for_rehearsals()
            except Exception:  # The forks that need it will show what is wrong.
                self._channel.send("half_imported")

    def _note_doubts(self) -> None:
        if not _is_safe_to_fork():
            self._channel.send("unsafe_fork")

    def _answer_in_forks(self, engine: Engine, requests: Iterable[Request]) -> None:
        groups = _groups_of(requests, engine)
        forks = Forks(
            self._channel,
            self._timeout,
            len(groups),
            lambda group, channel: self._answer_in_fork(engine, group, channel),
        )
        try:
            if self._mode == "fork":
                # The phase stays `load` until the last shared import, which may end this process.
                shared = SharedImports(
                    {key: key if isinstance(key, tuple) else () for key in groups}
                )
                while module := shared.choose():
                    if others := shared.take_all_without(module):
                        self._note_doubts()
                        self._footprint.report(self._channel)
                        forks.run(map(groups.pop, others), self._jobs)
                    self._import_shared(module)
            if self._mode != "warm":
                self._note_doubts()
                self._begin_answering()
            forks.run(groups.values(), self._jobs)
        except Exception as error:  # Models are imported in the forks, so this is not theirs.
            self._channel.send("trouble", f"{type(error).__name__}: {error}")

    def _import_shared(self, module: str) -> None:
        self._channel.send("progress", "importing what its models share")
        try:
            importlib.import_module(module)
        except (Exception, SystemExit):
            self._channel.send("unsafe_fork")  # It may have left this process in an odd state.
