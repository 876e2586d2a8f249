"""transformers' Auto tables, and the class with which a user would load a given model."""

from __future__ import annotations

import importlib
import re
from typing import Any

_TABLE = re.compile(r"MODEL_(?:FOR_)?(\w*?)_?MAPPING_NAMES")

# Which of a type's classes stands for it: the one that generates, if any does.
_PREFERRED_TASKS = ("image_text_to_text", "seq_to_seq_causal_lm", "causal_lm", "base")


def _by_preference(task: str) -> int:
    return _PREFERRED_TASKS.index(task) if task in _PREFERRED_TASKS else len(_PREFERRED_TASKS)


def architectures_of(config: Any) -> list[str]:
    names = getattr(config, "architectures", None)
    return [str(name) for name in (names if isinstance(names, list) else [names]) if name]


class AutoTables:
    def __init__(self) -> None:
        self._module = importlib.import_module("transformers.models.auto.modeling_auto")
        self.types: dict[str, set[str]] = {}  # By class name.
        self.tasks: dict[str, set[str]] = {}  # By class name.
        self.classes: dict[str, dict[str, list[str]]] = {}  # By model type, then by task.
        self._tasks_of_tables: dict[int, str] = {}
        for table_name, table in vars(self._module).items():
            if match := _TABLE.fullmatch(table_name):
                self._add(match[1].lower() or "base", table)

    def _add(self, task: str, table: dict[str, str | tuple[str, ...]]) -> None:
        self._tasks_of_tables[id(table)] = task
        for model_type, names in table.items():
            for name in [names] if isinstance(names, str) else names:
                self.types.setdefault(name, set()).add(model_type)
                self.tasks.setdefault(name, set()).add(task)
                self.classes.setdefault(model_type, {}).setdefault(task, []).append(name)

    def usual_task(self, model_type: str) -> str:
        return min(self.classes[model_type], key=_by_preference)

    def _auto_classes(self) -> dict[str, Any]:
        """By task. AutoBackbone is left out, because it takes a folder for a name on the hub."""
        found = {}
        for name, auto in vars(self._module).items():
            table = getattr(getattr(auto, "_model_mapping", None), "_model_mapping", None)
            if name.startswith("AutoModel") and id(table) in self._tasks_of_tables:
                found[self._tasks_of_tables[id(table)]] = auto
        return {task: found[task] for task in sorted(found, key=_by_preference)}

    def class_for(self, config: Any, trusts_remote_code: bool) -> Any:
        """The Auto class that leads to the config's architecture, or else the nearest one."""
        autos = self._auto_classes()
        names = architectures_of(config)
        own = self.classes.get(config.model_type, {})
        offered = getattr(config, "auto_map", None) or {}
        remote = [task for task, auto in autos.items() if auto.__name__ in offered]
        if remote and (trusts_remote_code or not own):
            named = (t for t in remote if str(offered[autos[t].__name__]).split(".")[-1] in names)
            return autos[next(named, remote[0])]

        for name in names:
            for task, auto in autos.items():
                if name in own.get(task, ()):
                    return auto
            # No Auto class leads to some models, which users load by their own class.
            exported = getattr(importlib.import_module("transformers"), name, None)
            if isinstance(exported, type) and getattr(exported, "config_class", 0) is type(config):
                return exported

        usable = [task for task in autos if task in own]
        hinted = {task for name in names for task in self.tasks.get(name, ())} or {*remote} - {
            "base"
        }
        # An encoder also has a class that generates, but its checkpoints seldom hold that head.
        if not hinted.intersection(usable) and "masked_lm" in own:
            hinted = {"seq_to_seq_causal_lm", "base"}
        return autos[next((t for t in usable if t in hinted), usable[0] if usable else "base")]
