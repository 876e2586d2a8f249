from __future__ import annotations

import ctypes
import json
import os
import shlex
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import library
from .answers import Answer, Fit
from .errors import ArchregError


def _words(arguments: Iterable[object]) -> Iterable[str]:
    return shlex.split(arguments) if isinstance(arguments, str) else map(str, arguments)


def _count(name: str, number: int, unit: str) -> int:
    """ctypes would wrap one that is out of range."""
    if not 0 <= number < 1 << 64:
        raise ArchregError(f"{name}: expected a number of {unit}, not {number}")
    return number


class Client:
    """Asks the daemon that the settings name, or else starts archreg. Thread-safe.

    `options` are the settings file's keys, and win over the variables and the file. Plugins are
    inspected in `environment`, by default this process's as it is now.
    """

    def __init__(self, *, environment: Mapping[str, str] | None = None, **options: object) -> None:
        self._library = library.load()
        variables = os.environ if environment is None else environment
        self._handle = self._library.archreg_open_with_environment(
            json.dumps(options, default=os.fspath, ensure_ascii=False).encode(),
            library.c_strings(f"{name}={value}" for name, value in variables.items()),
        )
        # A daemon thread may still be in a call as the interpreter exits.
        weakref.finalize(self, self._library.archreg_close, self._handle).atexit = False

    def query(self, architecture: str, *, require: Iterable[str] = (), plugin: str = "") -> Answer:
        name = library.c_string(architecture)
        return Answer.from_json(
            self._ask(self._library.archreg_query_with, [name], require, plugin)
        )

    def check(
        self,
        model: str | os.PathLike[str] | Mapping[str, object],
        *,
        require: Iterable[str] = (),
        plugin: str = "",
    ) -> Answer:
        """Whether the model will start, as by `archreg check`.

        A config itself, as a mapping, is a question about its architecture, and gets no verdict.
        """
        if isinstance(model, Mapping):
            text = json.dumps(dict(model), default=str).encode()
            document = self._ask(
                self._library.archreg_check_config, [text, len(text)], require, plugin
            )
        else:
            document = self._ask(
                self._library.archreg_check, [library.c_string(model)], require, plugin
            )
        return Answer.from_json(document)

    def rehearse(
        self,
        model: str | os.PathLike[str],
        arguments: Iterable[object] = (),
        *,
        device: str = "",
        devices: int = 0,
        memory_budget: int = 0,
        require: Iterable[str] = (),
        plugin: str = "",
    ) -> Answer:
        """Whether the model will start with the engine's own `arguments`, as by `archreg check`.

        `arguments` are words, or one text as a shell would split it. `memory_budget` is in bytes.
        """
        launch = library.Launch(
            ctypes.sizeof(library.Launch),
            library.c_strings(_words(arguments)),
            library.c_string(device),
            _count("memory_budget", memory_budget, "bytes"),
            _count("devices", devices, "GPUs"),
        )
        function = self._library.archreg_rehearse
        return Answer.from_json(
            self._ask(function, [library.c_string(model), launch], require, plugin)
        )

    def fit(
        self,
        model: str | os.PathLike[str],
        arguments: Iterable[object] = (),
        *,
        devices: Iterable[str] = (),
        context: int = 0,
        concurrency: int = 1,
        plugin: str = "",
    ) -> Fit:
        """The fewest of each device, and the arguments, that start the model, as by `archreg fit`.

        Every plan keeps `arguments`. With no `context`, it is the model's own.
        """
        workload = library.Workload(
            ctypes.sizeof(library.Workload),
            library.c_strings([devices] if isinstance(devices, str) else devices),
            _count("context", context, "tokens"),
            _count("concurrency", concurrency, "requests"),
            library.c_strings(_words(arguments)),
        )
        function = self._library.archreg_fit
        return Fit.from_json(self._ask(function, [library.c_string(model), workload], (), plugin))

    def list(self, *, plugin: str = "") -> tuple[Answer, ...]:
        document = self._ask(self._library.archreg_list, [], (), plugin)
        return tuple(map(Answer.from_json, document["architectures"]))

    def _ask(
        self,
        function: Callable[..., int],
        arguments: Iterable[object],
        require: Iterable[str],
        plugin: str,
    ) -> dict[str, Any]:
        required = library.c_strings([require] if isinstance(require, str) else require)
        request = library.Request(
            ctypes.sizeof(library.Request), required, library.c_string(plugin)
        )

        def call() -> bytes:
            answer = function(self._handle, *arguments, request)
            text: bytes = self._library.archreg_answer_json(answer)
            self._library.archreg_answer_free(answer)
            return text

        is_main = threading.current_thread() is threading.main_thread()
        document: dict[str, Any] = json.loads(
            self._interruptibly(call, request) if is_main else call()
        )
        if "error" in document:
            raise ArchregError(document["error"])
        return document

    def _interruptibly(self, call: Callable[[], bytes], request: library.Request) -> bytes:
        """Python handles Ctrl-C only in the main thread, and not while that is in a C function."""
        request.cancel = self._library.archreg_cancel_token_new()
        with ThreadPoolExecutor(1) as helper:
            try:
                text = helper.submit(call).result()
            finally:
                self._library.archreg_cancel(request.cancel)
                helper.shutdown()
                self._library.archreg_cancel_token_free(request.cancel)
        return text
