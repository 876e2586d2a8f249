"""Follows a file's tensors through the casts, joins and slices that lead to a buffer."""

from __future__ import annotations

import importlib
from typing import Any

from .checkpoint import Checkpoint
from .no_storage import storage_of, torch

_DispatchMode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
_leaves: Any = importlib.import_module("torch.utils._pytree").tree_leaves
_aten = torch.ops.aten
_TAKE_NO_VALUES = (_aten.zeros_like.default, _aten.empty_like.default, _aten.new_zeros.default)


class Origins(_DispatchMode):  # type: ignore[misc]
    """Enter it after the checkpoint's own modes, which pass no copy on."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self._names: dict[int, set[str]] = {}
        self.copied: set[str] = set()  # Those that were copied somewhere, whole or in part.
        self.not_copied: set[str] = set()  # Those of the copy that failed.

    def __exit__(self, *failure: object) -> None:
        """The checkpoint forgets one file's names when it reads the next."""
        self._names.update((storage, {name}) for storage, name in self._checkpoint.names.items())
        super().__exit__(*failure)

    def of(self, tensor: Any) -> set[str]:
        """The names of the tensors that it was made of, or that were meant for it."""
        storage = storage_of(tensor)
        name = self._checkpoint.names.get(storage)
        return {name} if name else self._names.get(storage, set())

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.is_view or op in _TAKE_NO_VALUES:
            return op(*args, **kwargs or {})
        is_copy = op is _aten.copy_.default
        sources = filter(torch.is_tensor, _leaves(args[1:] if is_copy else args))
        names = {name for each in sources for name in self.of(each)}
        if is_copy:
            self._add(args[0], names)
            self.not_copied = names
        result = op(*args, **kwargs or {})
        if is_copy:
            self.copied |= names
            self.not_copied = set()
        elif torch.is_tensor(result):
            self._add(result, names)
        return result

    def _add(self, tensor: Any, names: set[str]) -> None:
        if names:
            self._names.setdefault(self._checkpoint.operations.keep(tensor), set()).update(names)
