"""What an adapter rehearses a model's start-up with. docs/adapters.md says how."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from .channel import Channel
from .evidence import chain_of
from .gpus import Gpu, gpu_of_this_host
from .requests import Rehearse

Stage = Literal["config", "tokenizer", "build", "weights"]

# In the adapter's own code, these mean that the engine's internals are not what it expects.
_MISFITS = (AttributeError, TypeError, ImportError)


class NotJudgedError(Exception):
    """The method has met a limit of its own, which says nothing about the model."""


class NeedsDeviceError(NotJudgedError):
    """Only a real GPU could go on from here."""


def _refuse_lookups(event: str, arguments: tuple[Any, ...]) -> None:
    """Landlock stops connections, but not the question to a name server that comes first."""
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = os.fsdecode(arguments[0] or "")
        is_address = ":" in host or not host.strip("0123456789.")
        if not is_address and host not in ("localhost", os.uname().nodename):
            raise PermissionError(errno.EACCES, f"a rehearsal does not look up {host}")


def keep_engine_inside(request: Rehearse) -> None:
    """Points everything that libraries write at the scratch folder, and turns downloads off."""
    sys.addaudithook(_refuse_lookups)
    scratch = request.scratch
    # The hub's libraries copy a model's code to this folder before they import it. A path below a
    # device can never be made, so no flaw in their checks of trust gets that far.
    code_folder = f"{scratch}/modules" if request.trusts_remote_code else f"{os.devnull}/modules"
    os.environ.update(
        dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), scratch),
        HF_HOME=f"{scratch}/hub",
        HF_HUB_CACHE=f"{scratch}/hub/hub",
        HF_MODULES_CACHE=code_folder,
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        TRITON_CACHE_DIR=f"{scratch}/triton",
        TORCHINDUCTOR_CACHE_DIR=f"{scratch}/inductor",
    )


class Rehearsal:
    """One model and launch to judge, and the way to report on them.

    An exception that leaves a stage is the engine's refusal, unless it is a NotJudgedError.
    """

    def __init__(self, request: Rehearse, channel: Channel, adapter_folder: str) -> None:
        self.model = request.skeleton
        self.arguments = list(request.arguments)
        # Nothing else may be written. Each fork has its own, since forks run at the same time.
        self.scratch = os.path.join(request.scratch, str(os.getpid()))
        os.makedirs(self.scratch, exist_ok=True)
        self.trusts_remote_code = request.trusts_remote_code
        self._request = request
        self._channel = channel
        self._adapter_folder = adapter_folder
        self.architecture = ""

    @contextlib.contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        """A stage may be entered more than once, in any order. Its worst outcome counts."""
        self._channel.send("progress", name)
        self._channel.send("stage", name, "running")
        try:
            yield
        except NotJudgedError as limit:
            state = "needs_device" if isinstance(limit, NeedsDeviceError) else "not_judged"
            self._channel.send("stage", name, state, str(limit))
            raise
        except Exception as error:
            if not (reason := self._fault_of_method(error)):
                raise
            self._channel.send("stage", name, "not_judged", reason)
            raise NotJudgedError(reason) from error
        self._channel.send("stage", name, "passed")

    def _fault_of_method(self, error: Exception) -> str:
        site = traceback.extract_tb(error.__traceback__)[-1].filename
        if isinstance(error, _MISFITS) and os.path.dirname(site) == self._adapter_folder:
            return f"the adapter does not know this version's internals ({error})"
        for each in chain_of(error):
            # The skeleton can all be read, so this is the confinement or a full scratch folder.
            if isinstance(each, OSError) and each.errno in (errno.EACCES, errno.ENOSPC):
                return f"the engine needs more than a confined process may do ({each})"
        return ""

    def skip(self, name: Stage, reason: str) -> None:
        """The files that this stage needs are absent."""
        self._channel.send("stage", name, "skipped", reason)

    def leave_unjudged(self, name: Stage, reason: str) -> None:
        self._channel.send("stage", name, "not_judged", reason)

    def choose_gpu(self) -> Gpu:
        """For a GPU build: the device that was asked for, or this host's, or the usual one."""
        gpu, origin = self._request.gpu, "given"
        if not self._request.is_gpu_given:
            own = gpu_of_this_host(self._channel)
            gpu, origin = (own, "host") if own else (gpu, "assumed")
        self._channel.send("device", gpu.name, str(gpu.memory_bytes), origin)
        return gpu

    def report_architecture(self, name: str) -> None:
        """The architecture that the engine took the model for."""
        self.architecture = name
        self._channel.send("fact", "architecture", name)

    def report_memory(self, **figures: int | None) -> None:
        """weights_bytes, kv_bytes_per_token, kv_bytes, context_length and devices."""
        for name, figure in figures.items():
            if figure is not None:
                self._channel.send("memory", name, str(int(figure)))

    def report_loaded(self, total: int, unloaded: Iterable[str]) -> None:
        """How many parameters the model has, and which of them got no value, or only a part."""
        names = sorted(unloaded)
        self._channel.send("parameters", str(total - len(names)), str(total))
        for name in names:
            self.report_tensor("unloaded", name)

    def report_tensor(
        self,
        fault: Literal["unloaded", "unexpected", "misshapen", "refused"],
        name: str,
        found: Sequence[int] | None = None,
        expected: Sequence[int] | None = None,
    ) -> None:
        """`refused` is for the tensor that the loader had in hand, where no more is known."""
        shapes = ("" if shape is None else str(list(shape)) for shape in (found, expected))
        self._channel.send("tensor", fault, name, *shapes)

    def note(self, fact: Literal["file", "part", "argument", "values"], text: str) -> None:
        """Context for a refusal that may follow. An empty text takes it back.

        `file` is being read; `part` names the draft model or adapter that is being judged;
        `argument` is at fault, as in "--flag 3"; `values` would do in its place, as in "1 or 2".
        """
        self._channel.send("fact", fact, text)
