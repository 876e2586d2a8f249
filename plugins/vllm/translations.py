"""Removed flags whose successors depend on the value or on the model. fixes.yaml has the rest."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

_UNKNOWN = re.compile(r"unrecognized arguments: (--[\w-]+)")
_TASKS = {
    "auto": "--runner auto",
    "generate": "--runner generate",
    "transcription": "--runner generate",
    "draft": "--runner draft",
    "embed": "--runner pooling --convert embed",
    "embedding": "--runner pooling --convert embed",
    "classify": "--runner pooling --convert classify",
    "score": "--runner pooling",
    "reward": "--runner pooling",
}
_KEPT_OF_ROPE = ("rope_theta", "partial_rotary_factor", "mrope_section", "mrope_interleaved")


def _value_of(flag: str, arguments: Sequence[str]) -> str:
    found = ""
    for word, following in zip(arguments, [*arguments[1:], ""]):
        name, sign, value = word.partition("=")
        if name.replace("_", "-") == flag:
            found = value if sign else following
    return found


def _rope_overrides(flag: str, arguments: Sequence[str], config: Mapping[str, Any]) -> str:
    """An override replaces all of RoPE's parameters, so it must repeat those of the model."""
    overrides = json.loads(_value_of("--hf-overrides", arguments) or "{}")
    text = config.get("text_config") or config
    own = text.get("rope_parameters") or text.get("rope_scaling") or {}
    target = overrides.setdefault("text_config", {}) if text is not config else overrides
    present = {name: text[name] for name in _KEPT_OF_ROPE if name in text} | own
    present = target.get("rope_parameters", present)
    value = json.loads(_value_of(flag, arguments))
    if flag == "--rope-theta":
        rope = present | {"rope_theta": value}
    else:
        rope = {name: present[name] for name in _KEPT_OF_ROPE if name in present} | value
    rope["rope_type"] = rope.pop("type", None) or rope.get("rope_type", "default")
    target["rope_parameters"] = rope
    # The flag stretched the context by YaRN's factor. Newer versions take it as stretched already.
    if flag == "--rope-scaling" and rope["rope_type"] == "yarn":
        original = rope.get("original_max_position_embeddings", text.get("max_position_embeddings"))
        rope["original_max_position_embeddings"] = original
        target.setdefault("max_position_embeddings", int(original * rope.get("factor")))
    # A change is parted at its spaces.
    return json.dumps(overrides, separators=(",", ":")).replace(" ", "\\u0020")


def translation(message: str, arguments: Sequence[str], folder: str) -> str:
    """The change for the first flag that the parser's message names, or an empty one."""
    flag = match[1] if (match := _UNKNOWN.search(message)) else ""
    if flag == "--task" and (words := _TASKS.get(_value_of(flag, arguments))):
        return f"!{flag} {words}"
    if flag in ("--rope-scaling", "--rope-theta"):
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            with open(os.path.join(folder, "config.json"), "rb") as file:
                config = json.load(file)
            return f"!{flag} --hf-overrides {_rope_overrides(flag, arguments, config)}"
    return ""
