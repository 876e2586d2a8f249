"""What vLLM's registry needs of a config, for a question about a name."""

from __future__ import annotations

import importlib
from types import SimpleNamespace
from typing import Any

_EXPERT_COUNTS = ("num_experts", "moe_num_experts", "n_routed_experts", "num_local_experts")


class NameOnlyConfig:
    """Stands in for the ModelConfig of a model of which only the name and the type are known."""

    model = ""
    model_impl = runner = "auto"
    revision = code_revision = None
    trust_remote_code = False

    def __init__(self, name: str, model_type: str, defaults: tuple[str, str]) -> None:
        self.architectures = [name]
        self.runner_type, self.convert_type = defaults
        self.hf_config: Any = SimpleNamespace(model_type=model_type, auto_map=None)

    def _get_transformers_backend_cls(self) -> Any:
        """vLLM's own choice, made from the default config of the Transformers class."""
        transformers = importlib.import_module("transformers")
        if self.hf_config.model_type:
            config_class = transformers.CONFIG_MAPPING[self.hf_config.model_type]
        else:
            config_class = getattr(transformers, self.architectures[0]).config_class
        try:
            self.hf_config = config_class()
            self.hf_text_config = self.hf_config.get_text_config()
        except Exception:  # Some composite configs have no defaults.
            self.hf_text_config = object()
        self.is_moe = any(getattr(self.hf_text_config, name, 0) for name in _EXPERT_COUNTS)
        real = importlib.import_module("vllm.config").ModelConfig
        return real._get_transformers_backend_cls(self)
