"""Run by vLLM's interpreter: what its own ModelConfig and registry make of each model folder."""

import contextlib
import json
import sys
from pathlib import Path

import vllm.config.model
from transformers import PretrainedConfig
from vllm.model_executor.models import adapters, registry

CONVERTERS = {"embed": adapters.as_embedding_model, "classify": adapters.as_seq_cls_model}

read_config = vllm.config.model.get_config
inspect = registry._ModelRegistry.inspect_model_cls
resolved = dict.fromkeys(sys.argv[1:], "not reached")


class Done(BaseException):
    pass


def read_config_without_remote_code(model, *arguments, **options):
    """Some configs have a class of their own, although the registry has the architecture."""
    try:
        return read_config(model, *arguments, **options)
    except Exception:
        stated = json.loads(Path(model, "config.json").read_bytes())
        return PretrainedConfig(**{k: v for k, v in stated.items() if not k.startswith("rope_")})


def record(owner, architectures, model_config):
    resolved[model_config.model] = None
    info, name = inspect(owner, architectures, model_config)
    resolved[model_config.model] = info.architecture
    # Earlier calls only help to choose the runner and the conversion.
    if hasattr(model_config, "convert_type"):
        if convert := CONVERTERS.get(model_config.convert_type):
            model, _ = owner.resolve_model_cls(architectures, model_config)
            resolved[model_config.model] = convert(model).__name__
        raise Done
    return info, name


registry._run_in_subprocess = lambda function: function()
registry._ModelRegistry.inspect_model_cls = record
vllm.config.model.get_config = read_config_without_remote_code
for folder in resolved:
    with contextlib.suppress(Done, Exception):
        vllm.config.model.ModelConfig(folder, skip_tokenizer_init=True, trust_remote_code=False)
Path("resolved.json").write_text(json.dumps(resolved))
