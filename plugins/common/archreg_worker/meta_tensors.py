"""For engines on PyTorch: weight files that yield tensors with no storage.

The engine still picks the files, and the real safetensors library or PyTorch's restricted loader
still judges each of them.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .evidence import chain_of
from .patches import assign, home_of
from .pickles import load_without_values
from .rehearsal import ChangedEngineError, NotJudgedError, Rehearsal

_PICKLES = (".bin", ".pt", ".pth", ".ckpt")
_TOKENIZER = re.compile(r"tokenizer.*|.*vocab.*|tekken.*\.json|.*\.(model|spm|tiktoken)")
# These are PyTorch's ways to say that an operation needs values. The word alone will not do: it is
# in model names, in paths, in lists of backends and in any printed tensor.
_WANT_OF_VALUES = re.compile(
    r"(?<![\w/.-])[Mm]eta (?:tensors?|device|kernel|storage)\b(?![/-])"
    r"|from the '(?:Sparse|Quantized)?Meta' backend"
    r"|\bdevices?(?: type)?[,:]? (?:[\w:]+ and )?['`]?meta(?![\w/-]|\.\w)"
    r"|\b(?:devices?|tensors?)\b[^\n/]{0,80}\b(?:got|on|found):? meta(?![\w/-]|\.\w)"
    r"|not implemented for '?Meta\b(?![/-])"
    r"|register_meta function|'Meta\w+Type'|META device type"
    r"|`variable` and `tensor` have incompatible tensor type"
)
_OFFLINE = re.compile(
    r"LocalEntryNotFoundError|OfflineModeIsEnabled|ConnectError|ConnectionError"
    r"|Invalid repository ID or local directory specified: '\w[\w.-]*/[\w.-]+'"
)
_TYPES = {
    "BOOL": "bool",
    "U8": "uint8",
    "I8": "int8",
    "U16": "uint16",
    "I16": "int16",
    "U32": "uint32",
    "I32": "int32",
    "U64": "uint64",
    "I64": "int64",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn_x2",
}


def has_weights(folder: str) -> bool:
    """An index counts: if its shards are absent, the download is broken rather than partial."""
    endings = (".safetensors", ".index.json", *_PICKLES)
    names = (name for _, _, names in os.walk(folder) for name in names)
    return any(name.endswith(endings) and name != "training_args.bin" for name in names)


def has_tokenizer(folder: str) -> bool:
    """A tokenizer_config.json holds no vocabulary, but a tokenizer of bytes needs none."""
    if any(map(_TOKENIZER.fullmatch, set(os.listdir(folder)) - {"tokenizer_config.json"})):
        return True
    try:
        with open(f"{folder}/tokenizer_config.json", "rb") as file:
            config = json.load(file)
        if "auto_map" in config:  # Only its own code knows what it needs.
            return has_weights(folder)
        kind = getattr(importlib.import_module("transformers"), config["tokenizer_class"])
        return not kind.vocab_files_names
    except (OSError, ValueError, KeyError, TypeError, AttributeError, ImportError):
        return False


def limit_of_meta_tensors(error: BaseException) -> NotJudgedError | None:
    """What to raise instead, if the exception came from the want of values behind a tensor."""
    for each in chain_of(error):
        if isinstance(each, NotJudgedError):
            return each
        for line in str(each).splitlines():
            if _WANT_OF_VALUES.search(line):
                return NotJudgedError(f"it needs real tensors: {line.strip()[:200].rstrip('.')}")
    return None


def is_verdict_of(package: str, error: Exception) -> bool:
    """Whether the engine raised it on purpose, and not a kernel that met a hollow tensor."""
    if "expected at most 0 argument(s)" in str(error):  # This build lacks the kernel.
        return True
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    is_own = str(frame.f_globals.get("__name__")).startswith(f"{package}.")
    is_meant = isinstance(error, (ValueError, AssertionError, RuntimeError))
    return is_own and is_meant and limit_of_meta_tensors(error) is None


def limit_of_being_offline(error: BaseException) -> NotJudgedError | None:
    if any(_OFFLINE.search(f"{type(each).__name__}: {each}") for each in chain_of(error)):
        return NotJudgedError("it needs files from a hub, and a rehearsal stays offline")
    return None


def is_remote(name: object) -> bool:
    """Whether an engine would fetch this from a hub or a bucket."""
    pattern = r"\w[\w.-]*/[\w.-]+|\w+://.+"
    return isinstance(name, str) and bool(re.fullmatch(pattern, name)) and not os.path.exists(name)


def staying_weightless() -> Any:
    """A context in which a storage-less tensor stays so, whichever device it is sent to."""
    torch: Any = importlib.import_module("torch")

    def redirected(argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return argument.dtype
        return "meta" if type(argument) in (str, int, torch.device) else argument

    def __torch_function__(
        _: object, function: Any, __: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if args and isinstance(args[0], torch.Tensor) and args[0].is_meta:
            if function in (torch.Tensor.cpu, torch.Tensor.cuda):
                return args[0]
            if function is torch.Tensor.to:
                args = (args[0], *map(redirected, args[1:]))
            if kwargs.get("device") is not None:
                kwargs["device"] = "meta"
        return function(*args, **kwargs)

    members = {"__torch_function__": __torch_function__}
    return type("Weightless", (torch.overrides.TorchFunctionMode,), members)()


class _Slice:
    def __init__(self, header: Any, whole: Callable[[], Any]) -> None:
        self.get_shape, self.get_dtype = header.get_shape, header.get_dtype
        self._whole = whole

    def __getitem__(self, index: Any) -> Any:
        return self._whole()[index]


class WeightlessFiles:
    """Once made, it stands in for safetensors' readers and for torch.load in this process."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self._torch: Any = importlib.import_module("torch")
        self._real_open = home_of("safe_open", "safetensors.torch").safe_open
        self._real_load = self._torch.load
        self.has_opened = False
        # These hold what the loader has taken so far: each shape by name, and the last name.
        self.shapes: dict[str, list[int]] = {}
        self.last_taken = ""
        self.nested = ""  # A tensor that a pickle holds below a key, as "['model']['name']".
        stand_ins = {
            id(self._real_open): self.open,
            id(home_of("load_file", "safetensors.torch").load_file): self._load_file,
            id(self._real_load): self._load_pickle,
        }
        # Engines import these by name, so each module that already holds one is patched.
        for module in list(sys.modules.values()):
            names = getattr(module, "__dict__", {})
            for name in ("safe_open", "load_file", "safe_load_file", "load"):
                if id(names.get(name)) in stand_ins:
                    assign(names, name, stand_ins[id(names[name])])

    def require_use(self) -> None:
        """Call this after a load. One that went round these files was not counted."""
        if not self.has_opened:
            raise ChangedEngineError("its loader does not call safetensors.safe_open or torch.load")

    def open(self, filename: Any, *_: object, **__: object) -> _WeightlessFile:
        self.has_opened = True
        self._rehearsal.note("file", os.fspath(filename))
        # For PyTorch the library maps the file as writable, which a large one has no room for.
        real = self._real_open(filename, framework="numpy")
        self._rehearsal.note("file", "")
        return _WeightlessFile(real, self._tensor)

    def _tensor(self, name: str, header: Any) -> Any:
        kind = getattr(self._torch, _TYPES.get(header.get_dtype(), ""), None)
        if kind is None:
            raise NotJudgedError(f"archreg cannot stand in for tensors of {header.get_dtype()}")
        shape = header.get_shape()
        if header.get_dtype() == "F4":  # The header counts values, and PyTorch pairs of them.
            shape[-1] //= 2
        return self._hollow(name, shape, kind)

    def _hollow(self, name: str, shape: list[int], kind: Any) -> Any:
        self.last_taken = name
        self.shapes[name] = shape
        return self._torch.empty(shape, dtype=kind, device="meta")

    def _load_file(self, filename: Any, *_: object, **__: object) -> dict[str, Any]:
        return self.open(filename).get_tensors()

    def _load_pickle(
        self, f: Any, map_location: object = None, pickle_module: object = None, **options: Any
    ) -> Any:
        """The arguments have PyTorch's names."""
        path = os.fspath(f) if isinstance(f, (str, os.PathLike)) else ""
        if path.endswith(".safetensors"):
            return self._load_file(path)
        self.has_opened = True
        self._rehearsal.note("file", path)
        with open(path, "rb") if path else contextlib.nullcontext(f) as file:
            held = load_without_values(
                self._real_load, file, options.get("weights_only"), pickle_module
            )
        self._rehearsal.note("file", "")
        # Tied weights share a storage in a pickle, and each name needs its own.
        for name, each in held.items() if isinstance(held, dict) else ():
            if type(each) in (self._torch.Tensor, self._torch.nn.Parameter):
                held[name] = self._hollow(str(name), list(each.shape), each.dtype)
            elif isinstance(each, self._torch.Tensor):
                raise NotJudgedError(f"archreg cannot stand in for a {type(each).__name__}")
            elif isinstance(each, dict) and not self.nested:
                inner = (key for key, value in each.items() if self._torch.is_tensor(value))
                self.nested = next((f"[{name!r}][{key!r}]" for key in inner), "")
        return held


class _WeightlessFile:
    def __init__(self, real: Any, tensor: Callable[[str, Any], Any]) -> None:
        self._real = real
        self._tensor = tensor

    def __enter__(self) -> _WeightlessFile:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def get_tensor(self, name: str) -> Any:
        return self._tensor(name, self._real.get_slice(name))

    def get_tensors(self) -> dict[str, Any]:
        names = self._real.keys()
        return {name: self.get_tensor(name) for name in names}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self._real.get_slice(name), lambda: self.get_tensor(name))
