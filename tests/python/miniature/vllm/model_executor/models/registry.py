import dataclasses
import importlib
import os


@dataclasses.dataclass(frozen=True)
class _ModelInfo:
    architecture: str
    supports_pp: bool
    methods: tuple

    @staticmethod
    def from_model_cls(model):
        return _ModelInfo(model.__name__, model.supports_pp, ("a", "b"))


@dataclasses.dataclass(frozen=True)
class _LazyRegisteredModel:
    module_name: str
    class_name: str

    def load_model_cls(self):
        return getattr(importlib.import_module(self.module_name), self.class_name)

    def inspect_model_cls(self):
        print("stock inspection")
        return _ModelInfo.from_model_cls(self.load_model_cls())


def iter_architecture_defaults():
    return [("ForCausalLM", ("generate", "none")), ("ForRewardModel", ("pooling", "embed"))]


class _ModelRegistry:
    def __init__(self):
        self.models = {}

    def register_model(self, name, target):
        self.models[name] = _LazyRegisteredModel(*target.split(":"))

    def _normalize_arch(self, architecture, model_config):
        return architecture.replace("ForRewardModel", "ForCausalLM")

    def _try_inspect_model_cls(self, model_arch):
        try:
            return self.models[model_arch].inspect_model_cls()
        except Exception:
            return None

    def _raise_for_unsupported(self, architectures):
        raise ValueError(f"{architectures} are not supported")

    def inspect_model_cls(self, name):
        info = self._try_inspect_model_cls(self._normalize_arch(name, None))
        return info or self._raise_for_unsupported([name])


_PREVIOUSLY_SUPPORTED_MODELS = {"OldForCausalLM": "0.0.9"}
_OOT_SUPPORTED_MODELS = {"MovedForCausalLM": "https://example.org/plugin"}
_stems = {name.removesuffix(".py") for name in os.listdir(os.path.dirname(__file__))}
_VLLM_MODELS = {
    f"{stem.title()}ForCausalLM": (stem, f"{stem.title()}ForCausalLM")
    for stem in sorted(_stems - {"__init__", "__pycache__", "base", "registry"})
}
ModelRegistry = _ModelRegistry()
for _name, (_module, _class) in _VLLM_MODELS.items():
    ModelRegistry.register_model(_name, f"{__package__}.{_module}:{_class}")
