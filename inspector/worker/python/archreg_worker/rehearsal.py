"""What an adapter rehearses a model's start-up with. docs/adapters.md says how."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

from .channel import Channel
from .evidence import chain_of
from .gpus import Gpu, choose_gpu, present_gpu
from .import_questions import questions
from .requests import Rehearse

Stage = Literal["config", "tokenizer", "build", "weights", "memory", "serving"]
Fact = Literal[
    "file", "part", "base", "argument", "values", "shortage", "option", "try", "saving", "resort"
]
USUAL_STAGES: tuple[Stage, ...] = ("config", "tokenizer", "build", "weights")

# In the adapter's own code, these mean that the engine's internals are not what it expects.
_MISFITS = (AttributeError, TypeError, ImportError)
# These pass the engine's own calls on to PyTorch, so what fails in them is the engine's.
_GO_BETWEENS = {"__torch_function__", "__torch_dispatch__"}

_SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN)
# Compiled libraries, and code that rewords an exception, keep only the text.
_SHORTAGE = re.compile(
    "|".join(map(os.strerror, _SHORTAGES))
    + "|can't start new thread|can't allocate memory|bad_alloc|failed to map segment"
    + "|No usable temporary directory|unable to allocate .* for an array",
    re.IGNORECASE,
)


class NotJudgedError(Exception):
    """The method has met a limit of its own, which says nothing about the model."""


class NeedsDeviceError(NotJudgedError):
    """Only a real GPU could go on from here."""


class ChangedEngineError(NotJudgedError):
    """Something of the engine's that the adapter relies on is gone, or is no longer used."""

    def __str__(self) -> str:
        return f"the adapter does not know this version's internals ({super().__str__()})"


class _ShortageError(NotJudgedError):
    """The host is short of something, which may pass."""


def _is_misfit(error: BaseException) -> bool:
    if not isinstance(error, _MISFITS) or isinstance(error, NotJudgedError):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = str(frames[-1].f_globals.get("__name__")) if frames else ""
    if module.startswith("archreg_worker."):
        return _GO_BETWEENS.isdisjoint(frame.f_code.co_name for frame in frames)
    return module.startswith("archreg_adapter")


def own_trouble_behind(error: BaseException) -> NotJudgedError | None:
    """What to raise instead, if the host or the adapter is at fault. No adapter may swallow it."""
    for each in chain_of(error):
        if isinstance(each, _ShortageError):
            return each
        if (
            isinstance(each, MemoryError)
            or (isinstance(each, OSError) and each.errno in _SHORTAGES)
            or _SHORTAGE.search(str(each))
        ):
            text = str(each).strip().partition("\n")[0][:200] or "out of memory"
            return _ShortageError(f"this host ran short of resources ({text})")
    if isinstance(error, ChangedEngineError):
        return error
    return ChangedEngineError(error) if _is_misfit(error) else None


def _limit_behind(error: Exception) -> NotJudgedError | None:
    if trouble := own_trouble_behind(error):
        return trouble
    if isinstance(error, NotJudgedError):
        return error
    for each in chain_of(error):
        if isinstance(each, ChangedEngineError):  # The engine has reworded it.
            return each
        # The skeleton can all be read, so this is the confinement.
        if isinstance(each, OSError) and each.errno == errno.EACCES:
            return NotJudgedError(f"the engine needs more than a confined process may do ({each})")
    return None


def _refuse_lookups(event: str, arguments: tuple[Any, ...]) -> None:
    """A confined look-up fails as if the network were down. This tells it from an outage."""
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

    def __init__(
        self, request: Rehearse, channel: Channel, stages: Sequence[Stage] = USUAL_STAGES
    ) -> None:
        self.stages = tuple(stages)  # Those that the manifest lists.
        self.model = request.skeleton
        self.arguments = list(request.arguments)
        self.trusts_remote_code = request.trusts_remote_code
        self.program = request.program  # None unless a whole launch was given.
        self.architecture = ""
        self._request = request
        self._channel = channel
        self._ended: list[Stage] = []
        self._reported: NotJudgedError | None = None

    @property
    def devices(self) -> int | None:
        """--devices, which may count the GPUs of a whole cluster."""
        questions.note_kept_answer()
        return self._request.hardware.devices

    @property
    def memory_budget(self) -> int | None:
        """--memory-budget. A CPU build takes the host to have that much, all free."""
        questions.note_kept_answer()
        return self._request.hardware.memory_budget

    @functools.cached_property
    def scratch(self) -> str:
        """Nothing else may be written. Each fork has its own, since forks run at the same time."""
        folder = os.path.join(self._request.scratch, str(os.getpid()))
        os.makedirs(folder, exist_ok=True)
        return folder

    def run(self, rehearse: Callable[[Rehearsal], None]) -> None:
        """A limit that is met between stages falls on those that are left, or else on the last."""
        try:
            rehearse(self)
        except Exception as error:
            if (limit := _limit_behind(error)) is None:
                raise
            if limit is not self._reported:
                left = [name for name in self.stages if name not in self._ended]
                for name in left or self._ended[-1:]:
                    self._give_up(name, limit)

    @contextlib.contextmanager
    def stage(self, name: Stage) -> Iterator[None]:
        """A stage may be entered more than once, in any order. Its worst outcome counts."""
        self._channel.send("progress", name)
        self._channel.send("stage", name, "running")
        try:
            yield
        except Exception as error:
            if (limit := _limit_behind(error)) is None:
                raise
            self._give_up(name, limit)
            if limit is error:
                raise
            raise limit from error
        self._end(name, "passed")

    def _give_up(self, name: Stage, limit: NotJudgedError) -> None:
        self._reported = limit
        state = "needs_device" if isinstance(limit, NeedsDeviceError) else "not_judged"
        self._end(name, "interrupted" if isinstance(limit, _ShortageError) else state, str(limit))

    def _end(self, name: Stage, *state_and_reason: str) -> None:
        self._ended.append(name)
        self._channel.send("stage", name, *state_and_reason)

    def skip(self, name: Stage, reason: str) -> None:
        """The files that this stage needs are absent, so a real start would be refused."""
        self._end(name, "skipped", reason)

    def waive(self, name: Stage, reason: str) -> None:
        """The launch or the model does without this stage, which is no fault."""
        self._end(name, "waived", reason)

    def leave_unjudged(self, name: Stage, reason: str) -> None:
        self._end(name, "not_judged", reason)

    def too_close(self, needed_bytes: int, available_bytes: int, error_bytes: int) -> None:
        """Leaves the memory stage not judged, unless an exception goes on to leave it."""
        self._ended.append("memory")
        figures = (needed_bytes, available_bytes, error_bytes)
        self._channel.send("too_close", *(str(int(figure)) for figure in figures))

    def depend_on_file(self, path: str) -> None:
        """For a file that is not imported. The cache notices when it appears or changes."""
        self._channel.send("file", os.path.abspath(path))

    def depend_on_variables(self, prefix: str) -> None:
        """The cache notices all that start so, also those that the engine lists or sets."""
        self._channel.send("variable", f"{prefix}*")

    def choose_gpu(self) -> Gpu:
        """For a GPU build: the device that was asked for, or this host's, or the usual one."""
        questions.note_kept_answer()
        self.count_gpus()
        return present_gpu()

    def count_gpus(self) -> int | None:
        """As `choose_gpu().count`, but it leaves forks free to take another GPU.

        It is for a `before_import` that has each later question answered from `present_gpu()`.
        """
        gpu, origin = choose_gpu(self._request.hardware, self._channel)
        self._channel.send("device", gpu.name, str(gpu.memory_bytes), origin)
        self.report_memory(device_count=gpu.count)
        return gpu.count

    def report_architecture(self, name: str) -> None:
        """The architecture that the engine took the model for."""
        self.architecture = name
        self._channel.send("fact", "architecture", name)

    def report_memory(self, **figures: int | None) -> None:
        """docs/adapters.md lists the figures. The last report of each counts."""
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
        fault: Literal["unloaded", "unexpected", "misshapen", "refused", "ignored"],
        name: str,
        found: Sequence[int] | None = None,
        expected: Sequence[int] | None = None,
    ) -> None:
        """`refused` is for the tensor that the loader had in hand, where no more is known.

        An adapter's tensor is `ignored` if the engine loads it and applies it to nothing.
        """
        shapes = ("" if shape is None else str(list(shape)) for shape in (found, expected))
        self._channel.send("tensor", fault, name, *shapes)

    def report_serving(self, *fields: object) -> None:
        """One thing that the serving stage saw. docs/adapters.md lists them."""
        self._channel.send("serving", *map(str, fields))

    def note(self, fact: Fact, text: str) -> None:
        """Context for a refusal that may follow. An empty text takes it back.

        `file` is being read; `part` names the draft model or adapter that is being judged,
        and `base` the model that this adapter was made for;
        `argument` is at fault, as in "--flag 3"; `values` would do in its place, as in "1 or 2".
        A `shortage` makes a refusal in the memory stage `too_large`. It is weights, batch,
        sequence, state_blocks, cache, share or host.
        `option`, `try`, `saving` and `resort` add to the lists from which a fix is sought.
        """
        self._channel.send("fact", fact, text)
