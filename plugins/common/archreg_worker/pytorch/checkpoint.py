"""The weight files as a loader sees them, and which tensor it had in hand when it refused."""

from __future__ import annotations

import contextlib
import re
import traceback
from collections.abc import Iterator
from typing import Any

from ..meta_tensors import WeightlessFiles
from ..rehearsal import NotJudgedError, Rehearsal, own_trouble_behind
from .no_storage import HollowOperations, large_tensors_hollow, storage_of, torch

_NO_SUCH_PARAMETER = re.compile(r"(?:[Nn]o module or parameter named|load nested weight) '([^']+)'")
_NOT_INITIALISED = re.compile(r"not initialized from checkpoint: (.*)")


class Checkpoint(WeightlessFiles):
    """Knows each tensor by its storage, since loaders rename them on their way to a parameter."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        super().__init__(rehearsal)
        self.operations = HollowOperations()
        self.names: dict[int, str] = {}

    def forget(self) -> None:
        self.names, self.shapes, self.last_taken, self.has_opened = {}, {}, "", False
        self.nested = ""

    @contextlib.contextmanager
    def without_values(self) -> Iterator[None]:
        """For code that would have real weights to look at."""
        operations = self.operations
        before, operations.may_invent_values = operations.may_invent_values, True
        operations.has_invented_values = False
        try:
            with contextlib.ExitStack() as modes:
                if not before:
                    modes.enter_context(operations)
                    modes.enter_context(large_tensors_hollow())
                yield
        except Exception as error:
            is_explained = isinstance(error, NotJudgedError) or own_trouble_behind(error)
            if operations.has_invented_values and not is_explained:
                raise NotJudgedError("the loader looks at the values of the weights") from error
            raise
        finally:
            operations.may_invent_values = before

    def used_names(self) -> set[str]:
        """The tensors that the loader has done more with than look at."""
        copies = (copy for each in self.operations.copies.values() for copy in each)
        used = {copy.source_storage for copy in copies} | self.operations.computed_with
        return {name for storage, name in self.names.items() if storage in used}

    def _hollow(self, name: str, shape: list[int], kind: Any) -> Any:
        # Each mode would add to the time of each tensor, and none has a say in this.
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            tensor = super()._hollow(name, shape, kind)
            self.names[self.operations.keep(tensor)] = name
        self.operations.has_invented_values = False
        return tensor

    def report_refusal(self, error: Exception, model: Any, is_whole: bool) -> None:
        """`is_whole` says that this rank's parameters are no slices of the model's."""
        if self.nested and not self.shapes:
            self._rehearsal.report_tensor("unexpected", self.nested)
            return
        if match := _NO_SUCH_PARAMETER.search(str(error)):
            self._report_strangers(match[1], model)
            return
        if match := _NOT_INITIALISED.search(str(error)):
            for name in sorted(re.findall(r"'([^']+)'", match[1])):
                self._rehearsal.report_tensor("unloaded", name)
            for name in sorted(set(self.shapes) - self.used_names()) if is_whole else ():
                self._rehearsal.report_tensor("unexpected", name)
            return
        frames = [frame.f_locals for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
        held = (self.names.get(storage_of(each)) for names in frames for each in _tensors(names))
        name = next(filter(None, held), None)
        if name is None:
            return
        found = self.shapes[name]
        expected = _shape_of_destination(frames, model, is_whole)
        if isinstance(error, KeyError):
            self._rehearsal.report_tensor("unexpected", name, found)
        elif expected is not None and expected != found:
            self._rehearsal.report_tensor("misshapen", name, found, expected)
        else:
            self._rehearsal.report_tensor("refused", name, found)

    def _report_strangers(self, path: str, model: Any) -> None:
        """The loader names only the first step of the tensor's name that leads nowhere."""
        step = path.rpartition(".")[2]
        names = [name for name in reversed(self.shapes) if step in name.split(".")]
        name = next((name for name in names if f"{path}." in f"{name}."), (*names, path)[0])
        self._rehearsal.report_tensor("unexpected", name, self.shapes.get(name))


def _tensors(variables: dict[str, Any]) -> Iterator[Any]:
    for each in variables.values():
        if isinstance(each, torch.Tensor) and each.layout == torch.strided:
            yield each


def _shape_of_destination(
    frames: list[dict[str, Any]], model: Any, is_whole: bool
) -> list[int] | None:
    """The shape that the checkpoint should have had, from the innermost loader that had a place."""
    owned = {storage_of(each) for each in (*model.parameters(), *model.buffers())}
    for variables in frames:
        places = [each for each in _tensors(variables) if storage_of(each) in owned]
        if not places:
            continue
        shape = list(min(places, key=lambda place: (place.numel(), place.dim())).shape)
        # An embedding is padded, and holds rows that no checkpoint has.
        if rows := getattr(variables.get("self"), "org_vocab_size", None):
            return [rows, *shape[1:]]
        return shape if is_whole else None
    return None
