"""The transformers adapter: the classes in its Auto tables, whether each works, and rehearsal."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any

from archreg_worker.engine import Description, Engine, UnrecognisedEngineError
from archreg_worker.rehearsal import Rehearsal

from . import backends, start_up
from .auto_tables import AutoTables


class Adapter(Engine):
    @classmethod
    def before_import(cls, rehearsal: Rehearsal) -> None:
        # No GPU may be touched. The loader's threads would escape what keeps tensors weightless.
        os.environ.update(CUDA_VISIBLE_DEVICES="", HF_DEACTIVATE_ASYNC_LOAD="1")

    def __init__(self) -> None:
        self._transformers: Any = importlib.import_module("transformers")
        self.version = str(getattr(self._transformers, "__version__", ""))
        self._tables = AutoTables()
        self._homes: dict[str, str] = getattr(self._transformers, "_class_to_module", {})
        # The tables also hold a few names that the package does not export.
        exported = (name for name in self._tables.tasks if name in self._homes)
        self.modules = {name: f"transformers.{self._homes[name]}" for name in exported}
        if not self.modules:
            raise UnrecognisedEngineError(
                f"archreg cannot read transformers {self.version}: its Auto tables name no class "
                "that it exports"
            )
        unlisted = (
            name
            for name, home in self._homes.items()
            if re.search(r"\.modeling_(?!tf_|flax_)|dummy_pt", home) and name[0].isupper()
        )
        self.unlisted_names: set[str] = set(unlisted) - set(self.modules)
        self.types_without_class = self.types_with_unknown_class = self._tables.classes

    def modules_behind(self, name: str) -> tuple[str, ...]:
        return (f"transformers.{self._homes[name]}",) if name in self._homes else ()

    def _load(self, name: str) -> Any:
        model = getattr(self._transformers, name)
        backends.refuse_placeholder(model)
        return model

    def resolve_type(self, model_type: str, has_unknown_class: bool) -> Description | None:
        if model_type not in self._tables.classes:
            return None
        chosen = self._tables.classes[model_type][self._tables.usual_task(model_type)][0]
        found = self.describe(chosen)
        return found and Description(found.capabilities, found.implementation, chosen, "model_type")

    def describe(self, name: str) -> Description | None:
        if name not in self.modules and name not in self.unlisted_names:
            return None
        model = self._load(name)
        is_model = isinstance(model, type) and issubclass(model, self._load("PreTrainedModel"))
        if not is_model and name not in self.modules:
            return None
        own_type = getattr(getattr(model, "config_class", None), "model_type", "")
        capabilities: dict[str, object] = {
            "model_types": sorted(self._tables.types.get(name, {own_type} - {""})),
            "tasks": sorted(self._tables.tasks.get(name, ())),
        }
        if is_model:
            backends.try_constructor(model)
            capabilities["is_text_generation_model"] = bool(model.can_generate()) and (
                "text" in getattr(model, "output_modalities", "text")
            )
        return Description(capabilities, f"{model.__module__}:{model.__name__}")

    def import_for_rehearsals(self) -> None:
        start_up.import_shared_modules()

    def rehearse(self, rehearsal: Rehearsal) -> None:
        start_up.rehearse(rehearsal, self._tables)
