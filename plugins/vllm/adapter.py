"""The vLLM adapter: asks vLLM's own registry about names. rehearse.py judges whole models."""

from __future__ import annotations

import dataclasses
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator
from typing import Any

from archreg_worker.engine import Description, Engine, Removal, UnrecognisedEngineError
from archreg_worker.rehearsal import Rehearsal
from archreg_worker.sources import failures_of_plugins, sibling

from .name_only_config import NameOnlyConfig

_MODELS = "vllm.model_executor.models"
_REGISTRY = f"{_MODELS}.registry"
_GENERATING = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_CONVERTERS = {"embed": "as_embedding_model", "classify": "as_seq_cls_model"}

# "NAME=module:class", for a model that a program registered at run time.
_EXTRA_MODEL = "ARCHREG_VLLM_MODEL"


def _load_plugins() -> list[BaseException]:
    failures = failures_of_plugins("vllm.general_plugins", os.environ.get("VLLM_PLUGINS"))
    try:
        plugins = importlib.import_module("vllm.plugins")
    except ModuleNotFoundError as error:
        if error.name != "vllm.plugins":
            raise
    else:
        plugins.load_general_plugins()
    return failures


class Adapter(Engine):
    own_variables = ("VLLM_",)
    values_read_late = (
        "CUTLASS_FP8_SUPPORTED",
        "CUTLASS_BLOCK_FP8_SUPPORTED",
        "activation_quant_key",
    )

    @classmethod
    def before_import(cls, rehearsal: Rehearsal) -> None:
        # Without an address, vLLM finds its own by connecting a socket to a public one.
        os.environ["VLLM_HOST_IP"] = "127.0.0.1"
        sibling("described_gpu").describe_gpu(rehearsal)

    def __init__(self) -> None:
        os.environ.update(ARCHREG_VLLM="0", VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1")
        self.version = str(getattr(importlib.import_module("vllm"), "__version__", ""))
        try:
            self._module: Any = importlib.import_module(_REGISTRY)
        except ModuleNotFoundError as error:
            if not f"{_REGISTRY}.".startswith(f"{error.name}."):
                raise
            raise self._unrecognised(f"it has no {_REGISTRY}") from None
        self._registry: Any = vars(self._module).get("ModelRegistry", object())
        self._info: Any = getattr(self._module, "_ModelInfo", None)
        if not isinstance(getattr(self._registry, "models", None), dict):
            raise self._unrecognised("its ModelRegistry has no table of models")
        if not (dataclasses.is_dataclass(self._info) and hasattr(self._info, "from_model_cls")):
            raise self._unrecognised("it has no dataclass _ModelInfo with from_model_cls")

        self.doubts = _load_plugins()
        if extra := os.environ.get(_EXTRA_MODEL):
            self._registry.register_model(*extra.split("=", 1))
        entries = self._registry.models
        if not entries or not all(hasattr(entry, "load_model_cls") for entry in entries.values()):
            raise self._unrecognised("its registry's entries have no load_model_cls")
        self.modules = {
            name: getattr(entry, "module_name", name) for name, entry in entries.items()
        }
        self._borrowed = self._names_in_transformers()
        derived, borrowed = set(self._derived_names()), set(self._borrowed)
        self.unlisted_names: set[str] = (derived | borrowed) - set(self.modules)
        # Trying a class of transformers takes a second, and most of them are parts of models.
        whole = {name for name in borrowed if name.endswith(_GENERATING)}
        self.usual_unlisted_names = (derived | whole) - set(self.modules)
        if self._fallback_name() is not None:
            configs = importlib.import_module("vllm.transformers_utils.config")
            self._own_configs = getattr(configs, "_CONFIG_REGISTRY", {})
            self.types_without_class = [*self._types_known_to(configs), *self._own_configs]
            self.types_with_unknown_class = self._types_known_to(self._module)

    def rehearse(self, rehearsal: Rehearsal) -> None:
        if lack := sibling("internals").what_this_version_lacks():
            for stage in rehearsal.stages:
                rehearsal.leave_unjudged(stage, f"archreg cannot rehearse a vLLM without {lack}")
        else:
            sibling("rehearse").rehearse(rehearsal)

    def import_for_rehearsals(self) -> None:
        if not sibling("internals").what_this_version_lacks():
            sibling("rehearse").import_shared_modules()

    def _unrecognised(self, reason: str) -> UnrecognisedEngineError:
        return UnrecognisedEngineError(f"archreg cannot read vLLM {self.version}: {reason}")

    def _table(self, name: str) -> dict[str, str]:
        return dict(getattr(self._module, name, {}))

    def _suffix_defaults(self) -> list[tuple[str, tuple[str, str]]]:
        return list(getattr(self._module, "iter_architecture_defaults", list)())

    def _fallback_name(self) -> str | None:
        names = ("TransformersForCausalLM", "TransformersModel")
        return next((name for name in names if name in self.modules), None)

    def _classes_by_type(self) -> dict[str, str]:
        auto = importlib.import_module("transformers.models.auto.modeling_auto")
        names = auto.MODEL_MAPPING_NAMES
        return {key: name if isinstance(name, str) else name[0] for key, name in names.items()}

    def _types_known_to(self, module: object) -> list[str]:
        """Only versions that use this table to look a model up by its type import it."""
        return list(self._classes_by_type()) if hasattr(module, "MODEL_MAPPING_NAMES") else []

    def _derived_names(self) -> Iterator[str]:
        yield from self._table("_PREVIOUSLY_SUPPORTED_MODELS")
        yield from self._table("_OOT_SUPPORTED_MODELS")
        suffixes = [suffix for suffix, _ in self._suffix_defaults()]
        for name in self.modules:
            for stem in (name.removesuffix(suffix) for suffix in suffixes if name.endswith(suffix)):
                yield from (stem + suffix for suffix in suffixes)

    def _names_in_transformers(self) -> dict[str, str]:
        """Each with its module."""
        if self._fallback_name() is None:
            return {}
        homes = getattr(importlib.import_module("transformers"), "_class_to_module", {})
        return {
            name: f"transformers.{home}"
            for name, home in homes.items()
            if ".modeling_" in home and name[0].isupper()
        }

    def describe(self, name: str) -> Description | Removal | None:
        if name in self.modules:
            return self._describe_registered(name)
        return self._describe_unlisted(name, "") if name in self.unlisted_names else None

    def resolve_type(
        self, model_type: str, has_unknown_class: bool
    ) -> Description | Removal | None:
        if model_type not in (
            self.types_with_unknown_class if has_unknown_class else self.types_without_class
        ):
            return None
        if has_unknown_class:
            return self._describe_unlisted("UnknownForCausalLM", model_type)
        implied = self._class_of_own_config(model_type) or self._classes_by_type().get(
            model_type, ""
        )
        found = self.describe(implied)
        if not isinstance(found, Description):
            return found
        return dataclasses.replace(
            found, resolved_as=found.resolved_as or implied, via="model_type"
        )

    def _class_of_own_config(self, model_type: str) -> str:
        """Some of vLLM's own config classes fill in the architecture."""
        if model_type not in self._own_configs:
            return ""
        config_class = self._own_configs[model_type]
        try:
            return str((config_class().architectures or [""])[0])
        except Exception:  # Some have no defaults.
            return ""

    def _config_for(self, name: str, model_type: str = "") -> NameOnlyConfig:
        matches = (each for suffix, each in self._suffix_defaults() if name.endswith(suffix))
        return NameOnlyConfig(name, model_type, next(matches, ("generate", "none")))

    def modules_behind(self, name: str) -> tuple[str, ...]:
        if name in self.modules or name not in self.unlisted_names:
            return super().modules_behind(name)
        config = self._config_for(name)
        kin = self.modules.get(self._by_suffix(name, config))
        if name in self._borrowed and (config.convert_type == "none" or not kin):
            return self.modules[self._fallback_name() or ""], self._borrowed[name]
        return (kin,) if kin else ()

    def _describe_unlisted(self, name: str, model_type: str) -> Description | Removal | None:
        config = self._config_for(name, model_type)
        resolved, via = self._resolve(name, config)
        is_fallback = via == "transformers_fallback" and not model_type
        if resolved and not (is_fallback and self._is_refused_by_backend(name, config, resolved)):
            found = self._describe_registered(resolved, config.convert_type)
            return dataclasses.replace(found, resolved_as=resolved, via=via)
        removal = Removal(
            self._table("_PREVIOUSLY_SUPPORTED_MODELS").get(name, ""),
            self._table("_OOT_SUPPORTED_MODELS").get(name, ""),
        )
        return removal if removal != Removal() else None

    def _is_refused_by_backend(self, name: str, config: NameOnlyConfig, resolved: str) -> bool:
        backend = self._registry.models[resolved].load_model_cls()
        # Under this older name, the step makes a layer for any model.
        if hasattr(backend, "create_attention_instances"):
            return False
        return bool(sibling("fallback").is_refused(name, config.hf_config, backend))

    def _describe_registered(self, name: str, conversion: str = "none") -> Description:
        entry = self._registry.models[name]
        model = entry.load_model_cls()
        if conversion in _CONVERTERS and importlib.util.find_spec(f"{_MODELS}.adapters"):
            converters = importlib.import_module(f"{_MODELS}.adapters")
            model = getattr(converters, _CONVERTERS[conversion])(model)
        info = self._info.from_model_cls(model)
        capabilities = {field.name: getattr(info, field.name) for field in dataclasses.fields(info)}
        if supports_lora := getattr(
            sys.modules.get(f"{_MODELS}.interfaces"), "supports_lora", None
        ):
            capabilities.setdefault("supports_lora", bool(supports_lora(model)))
        is_lazy = hasattr(entry, "module_name")
        return Description(
            capabilities, f"{entry.module_name}:{entry.class_name}" if is_lazy else ""
        )

    def _resolve(self, name: str, config: NameOnlyConfig) -> tuple[str, str]:
        """In vLLM's order: a name that asks for no conversion tries Transformers first."""
        ways = [(self._by_suffix, "suffix_rule"), (self._by_transformers, "transformers_fallback")]
        for way, via in reversed(ways) if config.convert_type == "none" else ways:
            resolved = way(name, config)
            if resolved in self.modules:
                return resolved, via
        return "", ""

    def _by_suffix(self, name: str, config: NameOnlyConfig) -> Any:
        if not self._suffix_defaults():
            return None
        return self._call_registry("_normalize_arch", name, config)

    def _by_transformers(self, name: str, config: NameOnlyConfig) -> Any:
        if self._fallback_name() is None:
            return None
        transformers = importlib.import_module("transformers")
        model = getattr(transformers, name, None)
        is_model = isinstance(model, type) and issubclass(model, transformers.PreTrainedModel)
        if not is_model and not config.hf_config.model_type:
            return None
        if hasattr(self._registry, "_try_resolve_transformers"):
            return self._call_registry("_try_resolve_transformers", name, config)
        # Before 0.10 the registry sends every name there, and the model loader makes this check.
        is_compatible = getattr(model, "is_backend_compatible", bool)
        return self._fallback_name() if is_compatible() else None

    def _call_registry(self, method: str, name: str, config: NameOnlyConfig) -> Any:
        function = getattr(self._registry, method, None)
        if function is None or len(inspect.signature(function).parameters) != 2:
            raise self._unrecognised(f"its registry has no {method}(architecture, model_config)")
        return function(name, config)
