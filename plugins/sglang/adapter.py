"""The SGLang adapter: asks SGLang's own registry about names. rehearse.py judges whole models."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
from types import SimpleNamespace
from typing import Any

from archreg_worker.engine import Description, Engine, UnrecognisedEngineError
from archreg_worker.rehearsal import Rehearsal
from archreg_worker.sources import failures_of_plugins, sibling

from .dropped_modules import REGISTRY, names_in, recording_imports


def _load_plugins() -> list[BaseException]:
    if importlib.util.find_spec("sglang.srt.plugins") is None:
        return []
    allowed = os.environ.get("SGLANG_PLUGINS", "").replace(" ", "") or None
    failures = failures_of_plugins("sglang.srt.plugins", allowed)
    importlib.import_module("sglang.srt.plugins").load_plugins()
    return failures


class Adapter(Engine):
    own_variables = ("SGLANG_",)

    @classmethod
    def before_import(cls, rehearsal: Rehearsal) -> None:
        # Without an address, SGLang finds its own by connecting a socket to a public one.
        os.environ["SGLANG_HOST_IP"] = "127.0.0.1"
        sibling("stages").describe_gpu(rehearsal)

    def __init__(self) -> None:
        os.environ["ARCHREG_SGLANG"] = "0"
        self.version = str(getattr(importlib.import_module("sglang"), "__version__", ""))
        if not all(map(importlib.util.find_spec, ("sglang.srt", "sglang.srt.models", REGISTRY))):
            raise self._unrecognised(f"it has no {REGISTRY}")
        outcomes: dict[str, Exception | None] = {}
        with recording_imports(outcomes):
            doubts = _load_plugins()
            registry: Any = vars(importlib.import_module(REGISTRY)).get("ModelRegistry", object())
            if not hasattr(registry, "get_supported_archs"):
                raise self._unrecognised("it has no ModelRegistry.get_supported_archs")
            self._registry = registry
            # The registry has imported them all, so one fork can describe them.
            modules = dict.fromkeys(self._registry.get_supported_archs(), REGISTRY)

        if not outcomes:
            doubts.append(self._unrecognised("its registry's failed imports cannot be seen"))
        self._dropped: dict[str, Exception] = {}
        for module, error in outcomes.items():
            if error is None:
                continue
            names = names_in(module)
            if names is None:
                doubts.append(error)
            for name in set(names or ()) - set(modules):
                modules[name], self._dropped[name] = module, error
        self.modules, self.doubts = modules, doubts
        homes = getattr(importlib.import_module("transformers"), "_class_to_module", {})
        models = {name for name, home in homes.items() if ".modeling_" in home}
        self.unlisted_names: set[str] = {name for name in models if name[0].isupper()} - {*modules}

    def _unrecognised(self, reason: str) -> UnrecognisedEngineError:
        return UnrecognisedEngineError(f"archreg cannot read SGLang {self.version}: {reason}")

    def import_for_rehearsals(self) -> None:
        sibling("rehearse").import_shared_modules()

    def rehearse(self, rehearsal: Rehearsal) -> None:
        sibling("rehearse").rehearse(rehearsal, self._dropped)

    def describe(self, name: str) -> Description | None:
        if name in self._dropped:
            raise self._dropped[name]
        if name in self.modules:
            return self._description(name, self._registry.resolve_model_cls([name])[0])
        resolved = self._fallback_for(name) if name in self.unlisted_names else ""
        if not resolved:
            return None
        if resolved in self._dropped:
            raise self._dropped[resolved]
        found = self._description(name, self._registry.resolve_model_cls([resolved])[0])
        found.resolved_as, found.via = resolved, "transformers_fallback"
        return found

    def _description(self, name: str, model: Any) -> Description:
        capabilities: dict[str, object] = {
            "is_text_generation_model": self._is("generation", name),
            "supports_multimodal": self._is("multimodal", name),
        }
        if hasattr(model, "forward"):  # Some classes only choose another as they are built.
            parameters = inspect.signature(model.forward).parameters
            capabilities["supports_pp"] = "pp_proxy_tensors" in parameters
        return Description(capabilities, f"{model.__module__}:{model.__name__}")

    def _is(self, kind: str, name: str) -> bool:
        return bool(self._find("configs.model_config", f"is_{kind}_model")([name]))

    def _find(self, module: str, name: str) -> Any:
        found = getattr(importlib.import_module(f"sglang.srt.{module}"), name, None)
        if found is None:
            raise self._unrecognised(f"it has no {module}.{name}")
        return found

    def _fallback_for(self, name: str) -> str:
        """The registry's own fallback takes any name at all. This is the gate before it."""
        transformers = importlib.import_module("transformers")
        model = getattr(transformers, name)
        if not (isinstance(model, type) and issubclass(model, transformers.PreTrainedModel)):
            return ""
        stated: Any = model
        try:
            config = stated.config_class()
        except Exception:  # Some have no defaults.
            config = transformers.PretrainedConfig()
        # The gate lets these through, but the backend calls a model with no input for a decoder.
        if getattr(config, "is_encoder_decoder", False):
            return ""
        model_config = SimpleNamespace(
            hf_config=config,
            hf_text_config=config.get_text_config(),
            is_generation=self._is("generation", name),
            is_multimodal=self._is("multimodal", name),
            model_impl=self._find("configs.model_config", "ModelImpl").AUTO,
        )
        try:
            gate = self._find("model_loader.utils", "resolve_transformers_arch")
            return str(gate(model_config, [name])[0])
        except ValueError:
            return ""
        except (AttributeError, TypeError) as error:
            raise self._unrecognised(f"its gate to Transformers has changed ({error})") from error
