"""The transformers adapter: the classes in its Auto tables, and whether each really imports."""

from __future__ import annotations

import importlib
import re
from typing import Any

from archreg_worker.engine import Description, Engine, UnrecognisedEngineError

_TABLE = re.compile(r"MODEL_(?:FOR_)?(\w*?)_?MAPPING_NAMES")

# Which of a type's classes stands for it: the one that generates, if any does.
_PREFERRED_TASKS = ("image_text_to_text", "seq_to_seq_causal_lm", "causal_lm", "base")


class Adapter(Engine):
    def __init__(self) -> None:
        self._transformers: Any = importlib.import_module("transformers")
        self.version = str(getattr(self._transformers, "__version__", ""))
        auto = importlib.import_module("transformers.models.auto.modeling_auto")
        self._types: dict[str, set[str]] = {}
        self._tasks: dict[str, set[str]] = {}
        self._by_type: dict[str, dict[str, str]] = {}
        for table_name, table in vars(auto).items():
            if match := _TABLE.fullmatch(table_name):
                self._add_table(match[1].lower() or "base", table)

        self._homes: dict[str, str] = getattr(self._transformers, "_class_to_module", {})
        # The tables also hold a few names that the package does not export.
        self.modules = {name: self._module_of(name) for name in self._tasks if name in self._homes}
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
        self.types_without_class = self.types_with_unknown_class = self._by_type

    def _add_table(self, task: str, table: dict[str, str | tuple[str, ...]]) -> None:
        for model_type, names in table.items():
            for name in [names] if isinstance(names, str) else names:
                self._types.setdefault(name, set()).add(model_type)
                self._tasks.setdefault(name, set()).add(task)
                self._by_type.setdefault(model_type, {}).setdefault(task, name)

    def _module_of(self, name: str) -> str:
        return f"transformers.{self._homes[name]}"

    def _load(self, name: str) -> Any:
        model = getattr(self._transformers, name)
        # Where a package is missing, transformers gives a placeholder that fails only when used.
        backends = vars(model).get("_backends") if isinstance(model, type) else None
        if backends is not None:
            for backend in backends:
                package = re.split(r"[<>=]", backend)[0]
                importlib.import_module(
                    {"vision": "PIL", "speech": "torchaudio"}.get(package, package)
                )
            model()
        return model

    def resolve_type(self, model_type: str, has_unknown_class: bool) -> Description | None:
        classes = self._by_type.get(model_type)
        if classes is None:
            return None
        chosen = next((classes[task] for task in _PREFERRED_TASKS if task in classes), None)
        found = self.describe(chosen := chosen or next(iter(classes.values())))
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
            "model_types": sorted(self._types.get(name, {own_type} - {""})),
            "tasks": sorted(self._tasks.get(name, ())),
        }
        if is_model:
            capabilities["is_text_generation_model"] = bool(model.can_generate()) and (
                "text" in getattr(model, "output_modalities", "text")
            )
        return Description(capabilities, f"{model.__module__}:{model.__name__}")
