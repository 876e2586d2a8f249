"""The same kinds of damage, for llama.cpp."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ..gguf_files import Gguf
from .adapter_damages import small_values
from .gguf_models import CONTROL, as_gguf_tensor, convert
from .launches import HARMLESS, Damages, Launch
from .template_damages import HEADERS, cut_short, template_in
from .weight_damages import NAN, zero_stretch

DAMAGES = damage = Damages()
_BAD, _MISMATCH = "invalid_template", "tokenizer_mismatch"


@contextlib.contextmanager
def _edited(launch: Launch) -> Iterator[Gguf]:
    yield (model := convert(launch.original))
    launch.model.unlink()
    model.write(launch.model)


def _set_template(launch: Launch, template: str) -> None:
    with _edited(launch) as model:
        model.keys["tokenizer.chat_template"] = template


def _pass_template(launch: Launch, template: str) -> None:
    launch.arguments += ["--chat-template-file", launch.write("own.jinja", template)]


@damage(HARMLESS)
def undamaged(launch: Launch) -> None:
    """As it was converted."""


@damage(_BAD)
def template_cut_short(launch: Launch) -> None:
    _set_template(launch, cut_short(template_in(launch.original)))


@damage(_BAD)
def template_over_wrong_variable(launch: Launch) -> None:
    _set_template(launch, template_in(launch.original).replace("in messages", "in conversation"))


@damage(HARMLESS)
def completion_model(launch: Launch) -> None:
    with _edited(launch) as model:
        del model.keys["tokenizer.chat_template"]
    launch.request = "completion"


@damage(HARMLESS)
def flag_names_sound_template(launch: Launch) -> None:
    _pass_template(launch, template_in(launch.original))
    launch.request = "system"


@damage(_BAD)
def flag_names_template_that_raises(launch: Launch) -> None:
    _pass_template(launch, "{{ raise_exception('Roles must alternate') }}")


@damage(_BAD)
def flag_names_format_string(launch: Launch) -> None:
    _pass_template(launch, "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n")


@damage(_MISMATCH, _BAD)
def flag_names_template_of_llama_3(launch: Launch) -> None:
    _pass_template(launch, HEADERS)


@damage(_BAD, "invalid_argument")
def flag_holds_a_path(launch: Launch) -> None:
    """vLLM's flag of this name takes a file, and llama.cpp's takes the text."""
    path = launch.write("own.jinja", template_in(launch.original))
    launch.arguments += ["--chat-template", path]


@damage(HARMLESS)
def eos_of_the_base_model(launch: Launch) -> None:
    """llama.cpp knows <|im_end|> by its text."""
    launch.arguments += ["--override-kv", "tokenizer.ggml.eos_token_id=int:0"]


@damage(_MISMATCH)
def turn_ends_with_unknown_token(launch: Launch) -> None:
    with _edited(launch) as model:
        keys: dict[str, Any] = model.keys
        keys["tokenizer.ggml.tokens"][keys["tokenizer.ggml.eos_token_id"]] = "<|done|>"
        keys["tokenizer.ggml.eos_token_id"] = 0
        template = template_in(launch.original)
        keys["tokenizer.chat_template"] = template.replace("<|im_end|>", "<|done|>")


@damage(_MISMATCH, "weights_mismatch")
def token_added(launch: Launch) -> None:
    with _edited(launch) as model:
        keys: dict[str, Any] = model.keys
        keys["tokenizer.ggml.tokens"].append("<think>")
        keys["tokenizer.ggml.token_type"].append(CONTROL)


@damage("corrupt_weights")
def one_nan(launch: Launch) -> None:
    with _edited(launch) as model:
        tensor = model.tensor("blk.7.attn_output.weight")
        tensor.data = tensor.data[:-2] + NAN


@damage("corrupt_weights")
def zeros_in_the_last_third(launch: Launch) -> None:
    launch.model.unlink()
    zero_stretch(convert(launch.original).write(launch.model), 0.67, 1)


def _add_adapter(launch: Launch, width: int) -> None:
    keys: dict[str, object] = {"general.architecture": "llama", "general.type": "adapter"}
    keys |= {"adapter.type": "lora", "adapter.lora.alpha": 8.0}
    shapes = {
        f"blk.{layer}.attn_output.weight.lora_{half}": shape
        for layer in range(8)
        for half, shape in (("a", [4, width]), ("b", [width, 4]))
    }
    tensors = [as_gguf_tensor(name, small_values(name, shape)) for name, shape in shapes.items()]
    launch.arguments += ["--lora", str(Gguf(keys, tensors).write(launch.folder / "adapter.gguf"))]
    launch.request = "adapter"


@damage(HARMLESS)
def adapter(launch: Launch) -> None:
    _add_adapter(launch, width=576)


@damage("weights_mismatch")
def adapter_of_a_larger_base(launch: Launch) -> None:
    _add_adapter(launch, width=2048)
