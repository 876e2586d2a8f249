"""Follows a file's tensors through the joins, repeats and slices that lead to a buffer."""

from __future__ import annotations

import importlib
from typing import Any

from archreg_worker.pytorch.checkpoint import Checkpoint
from archreg_worker.pytorch.no_storage import storage_of, torch

_DispatchMode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
_leaves = importlib.import_module("torch.utils._pytree").tree_leaves


class Origins(_DispatchMode):  # type: ignore[misc]
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self._names: dict[int, set[str]] = {}
        self.copied: set[str] = set()  # Those that were copied somewhere, whole or in part.

    def __exit__(self, *failure: object) -> None:
        """The checkpoint forgets one adapter's names when it reads the next."""
        self._names.update((storage, {name}) for storage, name in self._checkpoint.names.items())
        super().__exit__(*failure)

    def of(self, tensor: Any) -> set[str]:
        """The names of the tensors that it was made of."""
        storage = storage_of(tensor)
        name = self._checkpoint.names.get(storage)
        return {name} if name else self._names.get(storage, set())

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        if op.is_view or op is torch.ops.aten.zeros_like.default:
            return result
        names = {name for each in filter(torch.is_tensor, _leaves(args)) for name in self.of(each)}
        if op is torch.ops.aten.copy_.default:
            self.copied |= names
        elif names and torch.is_tensor(result):
            self._names[self._checkpoint.operations.keep(result)] = names
        return result
