"""Makes a family's sound model, with random weights. This runs where transformers is installed."""

from __future__ import annotations

import importlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .families import SPECIAL_TOKENS, TINY, Family


def _tiny_values(default: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {key: TINY[key] for key in default.to_dict() if key in TINY}
    values |= given
    for key in default.sub_configs:
        if inner := getattr(default, key, None):
            values[key] = {"model_type": inner.model_type} | _tiny_values(inner, given.get(key, {}))
    return values


def _write_tokenizer(folder: Path) -> None:
    tokenizers: Any = importlib.import_module("tokenizers")
    transformers: Any = importlib.import_module("transformers")
    byte_level = tokenizers.pre_tokenizers.ByteLevel
    words = [*SPECIAL_TOKENS, *sorted(byte_level.alphabet())]
    core = tokenizers.Tokenizer(tokenizers.models.BPE({w: i for i, w in enumerate(words)}, []))
    core.pre_tokenizer = byte_level(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    core.add_special_tokens(list(SPECIAL_TOKENS))
    roles = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), SPECIAL_TOKENS))
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **roles).save_pretrained(folder)


def _save_quantised(model: Any, scheme: str, folder: Path) -> None:
    library: Any = importlib.import_module("compressed_tensors")
    config = library.QuantizationConfig(config_groups={scheme: ["Linear"]}, ignore=["lm_head"])
    library.quantization.apply_quantization_config(model, config)
    for name, parameter in model.named_parameters():
        if name.endswith("_scale"):
            parameter.data.fill_(0.01)
    compressor = library.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)


def make(family: Family, folder: Path) -> None:
    torch: Any = importlib.import_module("torch")
    transformers: Any = importlib.import_module("transformers")
    torch.manual_seed(0)
    config_class = transformers.CONFIG_MAPPING[family.model_type]
    config = config_class(**_tiny_values(config_class(), family.config))
    model = getattr(transformers, family.auto_class).from_config(config, dtype=torch.bfloat16)
    if family.quantisation:
        _save_quantised(model, family.quantisation, folder)
    else:
        model.save_pretrained(folder, max_shard_size="300KB" if family.is_sharded else "1GB")
    if family.has_tokenizer:
        _write_tokenizer(folder)
    for name, content in family.files.items():
        (folder / name).write_text(json.dumps(content))
