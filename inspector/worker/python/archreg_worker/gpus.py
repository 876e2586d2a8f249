"""The GPU that is described to an engine."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import itertools
import os
import re
from dataclasses import dataclass, replace

from .channel import Channel
from .import_questions import NeedsOwnImportError, questions

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_DRIVERS_LIST = "/proc/driver/nvidia/gpus"
_NOT_SUPPORTED = 3
_LONGEST_TEXT = 96


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    memory_bytes: int  # The total that CUDA reports.
    count: int | None = None  # None stands for as many as the launch asks for.


@dataclass(frozen=True)
class Hardware:
    """What the user said of the machine, as in config/gpu.hpp."""

    gpu: Gpu
    is_gpu_given: bool
    devices: int | None
    memory_budget: int | None


class _MemoryInfo(ctypes.Structure):
    """nvmlMemory_v2_t."""

    _fields_ = (
        ("version", ctypes.c_uint),
        *((name, ctypes.c_ulonglong) for name in ("total", "reserved", "free", "used")),
    )


class _NvmlError(Exception):
    pass


class _Nvml:
    """NVIDIA's management library, which tells of a GPU without making a CUDA context on it."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libnvidia-ml.so.1")

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._library, f"nvml{function}")(*arguments):
            raise _NvmlError(status)

    def _handle(self, function: str, key: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.call(function, key, ctypes.byref(handle))
        return handle

    def _text(self, function: str, device: ctypes.c_void_p) -> str:
        text = ctypes.create_string_buffer(_LONGEST_TEXT)
        self.call(function, device, text, _LONGEST_TEXT)
        return text.value.decode(errors="replace")

    def _memory(self, device: ctypes.c_void_p) -> int:
        """CUDA's total lacks what the driver reserves, of which drivers before 510 do not tell."""
        info = _MemoryInfo(version=ctypes.sizeof(_MemoryInfo) | 2 << 24)
        with contextlib.suppress(AttributeError, _NvmlError):
            self.call("DeviceGetMemoryInfo_v2", device, ctypes.byref(info))
            return int(info.total - info.reserved)
        total_free_used = (ctypes.c_ulonglong * 3)()
        try:
            self.call("DeviceGetMemoryInfo", device, total_free_used)
        except _NvmlError as error:
            if error.args != (_NOT_SUPPORTED,):
                raise
            # An integrated GPU has no memory but the host's.
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return int(total_free_used[0])

    def _installed(self) -> int:
        count = ctypes.c_uint()
        self.call("DeviceGetCount_v2", ctypes.byref(count))
        return count.value

    def _find(self, entry: str) -> ctypes.c_void_p | None:
        """An entry is an index, a MIG instance's UUID, or a start that only one GPU's UUID has."""
        if entry.startswith("MIG-"):
            return self._handle("DeviceGetHandleByUUID", os.fsencode(entry))
        found = []
        for index in range(self._installed()):
            if entry == str(index) or entry.startswith("GPU-"):
                device = self._handle("DeviceGetHandleByIndex_v2", index)
                if entry == str(index) or self._text("DeviceGetUUID", device).startswith(entry):
                    found.append(device)
        return found[0] if len(found) == 1 else None

    def _is_present(self, entry: str) -> bool:
        with contextlib.suppress(_NvmlError):
            return self._find(entry) is not None
        return False

    def describe(self, entries: list[str] | None) -> Gpu | None:
        """The first of these GPUs, or of all. CUDA sees none after an entry that names no GPU."""
        if entries == []:
            return None
        entry = entries[0] if entries else "0"
        device = board = self._find(entry)
        if device is None:
            return None
        if entry.startswith("MIG-"):
            board = self._handle("DeviceGetDeviceHandleFromMigDeviceHandle", device)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("DeviceGetCudaComputeCapability", board, ctypes.byref(major), ctypes.byref(minor))
        name = self._text("DeviceGetName", device)
        present = list(itertools.takewhile(self._is_present, entries or ()))
        count = len(present) or self._installed()
        return Gpu(name, (major.value, minor.value), self._memory(device), count)


def _visible_entries() -> list[str] | None:
    """CUDA reads the variable up to the first entry that is neither an index nor a UUID."""
    text = os.environ.get(_VISIBLE)
    if text is None:
        return None
    entries = map(str.strip, text.split(","))
    return list(itertools.takewhile(re.compile("[0-9]|GPU-|MIG-").match, entries))


def _report_inputs(channel: Channel) -> None:
    """These change with the host's GPUs. The search for the library is reported like any other."""
    channel.send("variable", _VISIBLE)
    # A container is given its GPUs by this variable, and sees them as device files.
    channel.send("variable", "NVIDIA_VISIBLE_DEVICES")
    devices = {"/dev/nvidiactl", "/dev/nvidia0", "/dev/dxg", *glob.glob("/dev/nvidia[0-9]*")}
    for path in (*sorted(devices), _DRIVERS_LIST, *glob.glob(f"{_DRIVERS_LIST}/*/information")):
        channel.send("file", path)


def gpu_of_this_host(channel: Channel) -> Gpu | None:
    """The first GPU that an engine would see, or None if there is none that answers."""
    _report_inputs(channel)
    try:
        nvml = _Nvml()
        nvml.call("Init_v2")
        try:
            return nvml.describe(_visible_entries())
        finally:
            nvml.call("Shutdown")
    except (OSError, AttributeError, _NvmlError):
        return None


@dataclass(frozen=True)
class _Choice:
    gpu: Gpu
    origin: str
    visible: int  # How many the user's variable lists, or 0.


# An adapter hides the host's GPUs once it has described one, so the first choice has to stand.
_chosen: dict[Hardware, _Choice] = {}


def _fitted(gpu: Gpu, hardware: Hardware, visible: int) -> Gpu:
    count = min(filter(None, (hardware.devices or gpu.count, visible)), default=None)
    return replace(gpu, memory_bytes=hardware.memory_budget or gpu.memory_bytes, count=count)


def choose_gpu(hardware: Hardware, channel: Channel) -> tuple[Gpu, str]:
    """The GPU to describe, and whether it was `given`, is the `host`'s or is `assumed`."""
    channel.send("variable", _VISIBLE)
    if hardware not in _chosen:
        gpu, origin = hardware.gpu, "given"
        if not hardware.is_gpu_given:
            own = gpu_of_this_host(channel)
            gpu, origin = (own, "host") if own else (gpu, "assumed")
        visible = len(_visible_entries() or ())
        _chosen[hardware] = _Choice(_fitted(gpu, hardware, visible), origin, visible)
    return _chosen[hardware].gpu, _chosen[hardware].origin


def has_chosen_gpu() -> bool:
    return bool(_chosen)


def _last_choice() -> _Choice:
    return next(reversed(_chosen.values()))


def present_gpu() -> Gpu:
    """The GPU that was chosen, or that a fork has taken since. Keep nothing of it."""
    questions.note()
    return _last_choice().gpu


def change_hardware(hardware: Hardware) -> None:
    if not _chosen:
        return
    first = _last_choice()
    gpu = _fitted(hardware.gpu, hardware, first.visible)
    if not hardware.is_gpu_given or gpu.count != first.gpu.count:
        raise NeedsOwnImportError("the host's GPUs are hidden, and their count has been told")
    _chosen[hardware] = _Choice(gpu, "given", first.visible)
