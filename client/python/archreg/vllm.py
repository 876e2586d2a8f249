"""The drop-in: sends an unmodified vLLM's model inspections through archreg.

vLLM calls `attach` as it looks for its platform. ARCHREG_VLLM=0 turns it off.
"""

from __future__ import annotations

import dataclasses
import importlib
import importlib.util
import logging
import os
import sys
import threading
from typing import Any

from . import launch_environment
from .answers import Answer
from .drop_ins import ask_this_engine, is_turned_off, warn_of
from .errors import ArchregError, InspectionError, printable

_logger = logging.getLogger("vllm.archreg")
_REGISTRY = "vllm.model_executor.models.registry"


def attach() -> None:
    """As a platform plugin, this offers none. The registry cannot be imported without one."""
    if is_turned_off("ARCHREG_VLLM"):
        return
    if _REGISTRY in sys.modules:
        install()
    elif not any(isinstance(finder, _RegistryWatcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _RegistryWatcher())


class _RegistryWatcher:
    """Calls `install` as soon as the registry has been imported."""

    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, *_: object) -> Any:
        if name != _REGISTRY or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_install(module: Any) -> None:
            execute(module)
            if module.__name__ == _REGISTRY:
                install()

        spec.loader.exec_module = execute_and_install
        return spec


def install() -> None:
    if is_turned_off("ARCHREG_VLLM"):
        return
    try:
        module = importlib.import_module(_REGISTRY)
        if not hasattr(module, "_archreg"):
            launch_environment.remember()
            vars(module)["_archreg"] = _DropIn(module)
    except Exception as error:
        _warn_of_trouble(error)


def _warn_of_trouble(error: Exception) -> None:
    _logger.warning(
        "archreg is out of action, so vLLM inspects models itself: %s", printable(str(error))
    )


def _import_root(module_name: str) -> str | None:
    """The folder on this program's own path that the module comes from, if it is not installed."""
    spec = importlib.util.find_spec(module_name.partition(".")[0])
    place = next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None
    root = os.path.dirname(place) if place else None
    return None if root is None or root.endswith("-packages") else root


def _query(name: str, entry: Any = None) -> Answer:
    """With `entry`, the worker first registers it under that name, as this program did."""
    environment = launch_environment.restored()
    variables = []
    if entry is not None:
        variables = [f"ARCHREG_VLLM_MODEL={name}={entry.module_name}:{entry.class_name}"]
        path = [environment.get("PYTHONPATH"), _import_root(entry.module_name)]
        environment["PYTHONPATH"] = ":".join(filter(None, path))
    return ask_this_engine("vllm", name, environment, variables)


class _ThisThread(threading.local):
    name = ""  # The architecture being inspected; its entry does not know it.
    failure: InspectionError | None = None  # The first since the last success.


class _DropIn:
    def __init__(self, module: Any) -> None:
        self._module = module
        self._is_out_of_action = False
        self._failures: dict[Any, InspectionError] = {}
        self._warnings: set[str] = set()
        self._thread = _ThisThread()

        # All three are read first, so that an unknown vLLM is left wholly as it was.
        lazy, registry = module._LazyRegisteredModel, module._ModelRegistry
        self._stock_inspect = lazy.inspect_model_cls
        self._stock_try = registry._try_inspect_model_cls
        self._stock_raise = registry._raise_for_unsupported
        lazy.inspect_model_cls = lambda entry: self._inspect(entry)
        registry._try_inspect_model_cls = lambda owner, model_arch: self._try(owner, model_arch)
        registry._raise_for_unsupported = lambda owner, architectures: self._raise(
            owner, architectures
        )

    def _give_up(self, error: Exception) -> None:
        self._is_out_of_action = True
        _warn_of_trouble(error)

    def _try(self, registry: Any, name: str) -> Any:
        """vLLM swallows an inspection's error, and remembers only that there was one."""
        self._thread.name = name
        info = self._stock_try(registry, name)
        failure = self._failures.get(registry.models.get(name))
        self._thread.failure = None if info is not None else self._thread.failure or failure
        return info

    def _inspect(self, entry: Any) -> Any:
        try:
            if not self._is_out_of_action and entry.module_name != "__main__":
                return self._model_info(entry)
        except InspectionError as failure:
            self._failures[entry] = failure
            raise
        except Exception as error:
            self._give_up(error)
        return self._stock_inspect(entry)

    def _is_built_in(self, name: str, entry: Any) -> bool:
        module, class_name = getattr(self._module, "_VLLM_MODELS", {}).get(name, ("", ""))
        homes = (module, f"vllm.model_executor.models.{module}")
        return entry.class_name == class_name and entry.module_name in homes

    def _answer_for(self, name: str, entry: Any) -> Answer:
        answer = _query(name)
        is_same = answer.results[0].implementation == f"{entry.module_name}:{entry.class_name}"
        return answer if is_same or self._is_built_in(name, entry) else _query(name, entry)

    def _model_info(self, entry: Any) -> Any:
        names = [name for name, each in self._module.ModelRegistry.models.items() if each == entry]
        name = next(
            (each for each in (self._thread.name, entry.class_name, *names) if each in names),
            entry.class_name,
        )
        answer = self._answer_for(name, entry)
        result, diagnosis = answer.results[0], answer.diagnosis
        capabilities = result.capabilities if answer.is_supported else result.capabilities_if_fixed
        if capabilities is None:
            if (
                diagnosis is None
                or answer.status == "unsupported"
                or diagnosis.evidence.get("unrecognised_engine")
            ):
                raise ArchregError(diagnosis.summary if diagnosis else f"it does not find {name}")
            raise InspectionError(name, diagnosis)
        if diagnosis is not None and diagnosis.summary not in self._warnings:
            self._warnings.add(diagnosis.summary)
            warn_of(diagnosis, _logger)
        if result.unconverted_capabilities:
            raise ArchregError(f"it cannot carry this vLLM's {result.unconverted_capabilities[0]}")
        fields = dataclasses.fields(self._module._ModelInfo)
        return self._module._ModelInfo(
            **{field.name: _restore(field, capabilities[field.name]) for field in fields}
        )

    def _raise(self, registry: Any, architectures: list[str]) -> Any:
        failure, self._thread.failure = self._thread.failure, None
        failure = failure or self._hidden_failure(registry, architectures)
        if failure is not None:
            raise InspectionError(failure.architecture, failure.diagnosis)
        return self._stock_raise(registry, architectures)

    def _hidden_failure(self, registry: Any, architectures: list[str]) -> InspectionError | None:
        """vLLM also gets here when a plugin of its own failed before it registered its model."""
        try:
            for name in architectures:
                if self._is_out_of_action or name in registry.models or not name.isidentifier():
                    continue
                answer = _query(name)
                if answer.diagnosis is not None and answer.status in ("failed", "undetermined"):
                    return InspectionError(name, answer.diagnosis)
        except Exception as error:
            self._give_up(error)
        return None


def _restore(field: dataclasses.Field[Any], value: object) -> object:
    is_tuple = isinstance(value, list) and "list" not in str(field.type).lower()
    return tuple(value) if is_tuple and isinstance(value, list) else value
