"""The GPU that is described to an engine."""

from __future__ import annotations

import ctypes
import glob
import os
from dataclasses import dataclass

from .channel import Channel

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_DRIVERS_LIST = "/proc/driver/nvidia/gpus"
_NOT_SUPPORTED = 3
_LONGEST_TEXT = 96


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    memory_bytes: int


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
        total_free_used = (ctypes.c_ulonglong * 3)()
        try:
            self.call("DeviceGetMemoryInfo", device, total_free_used)
        except _NvmlError as error:
            if error.args != (_NOT_SUPPORTED,):
                raise
            # An integrated GPU has no memory but the host's.
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return int(total_free_used[0])

    def _find(self, entry: str) -> ctypes.c_void_p | None:
        """An entry is an index, a MIG instance's UUID, or a start that only one GPU's UUID has."""
        if entry.startswith("MIG-"):
            return self._handle("DeviceGetHandleByUUID", os.fsencode(entry))
        count = ctypes.c_uint()
        self.call("DeviceGetCount_v2", ctypes.byref(count))
        found = []
        for index in range(count.value):
            if entry == str(index) or entry.startswith("GPU-"):
                device = self._handle("DeviceGetHandleByIndex_v2", index)
                if entry == str(index) or self._text("DeviceGetUUID", device).startswith(entry):
                    found.append(device)
        return found[0] if len(found) == 1 else None

    def describe(self, entry: str) -> Gpu | None:
        device = board = self._find(entry)
        if device is None:
            return None
        if entry.startswith("MIG-"):
            board = self._handle("DeviceGetDeviceHandleFromMigDeviceHandle", device)
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("DeviceGetCudaComputeCapability", board, ctypes.byref(major), ctypes.byref(minor))
        name = self._text("DeviceGetName", device)
        return Gpu(name, (major.value, minor.value), self._memory(device))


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
    first = os.environ.get(_VISIBLE, "0").partition(",")[0].strip()
    try:
        nvml = _Nvml()
        nvml.call("Init_v2")
        try:
            return nvml.describe(first)
        finally:
            nvml.call("Shutdown")
    except (OSError, AttributeError, _NvmlError):
        return None
