"""Tries vLLM's Transformers backend on an architecture's default config.

vLLM's registry sends almost any class of transformers to the backend, which refuses many of them
only as it builds the model.
"""

from __future__ import annotations

import copy
import tempfile
import traceback
from typing import Any

from archreg_worker.patches import assign, derive, home_of
from archreg_worker.pytorch.no_storage import large_tensors_hollow, torch
from archreg_worker.rehearsal import ChangedEngineError, NotJudgedError, own_trouble_behind

from .frontend import do_without_processor
from .internals import find, using, work_in_this_process
from .ranks import become_rank

# These steps of the backend look at the model's code, and not at the sizes in its config.
_DECIDING_STEPS = ("_decorate_for_torch_compile", "register_fusion", "_create_attention_instances")


class _Accepted(Exception):
    """The backend has found a place for each of its attention layers."""


def _without_kernels(backend: Any) -> Any:
    """Real attention layers would ask for a device, which a question about a name does not have."""

    def create_attention(self: Any, *arguments: Any, **options: Any) -> None:
        backend._create_attention_instances(self, *arguments, **options)
        raise _Accepted

    members: dict[str, Any] = {
        "_get_attn_cls": lambda _: torch.nn.Identity,
        "_create_attention_instances": create_attention,
    }
    return derive(backend, members)


def _build(name: str, default_config: Any, backend: Any, folder: str) -> None:
    # Some models fetch a pretrained backbone as they are built.
    assign(home_of("HF_HUB_OFFLINE", "huggingface_hub.constants"), "HF_HUB_OFFLINE", True)
    stated = copy.deepcopy(default_config)
    stated.architectures = [name]
    stated.save_pretrained(folder)
    model_config = find("ModelConfig", "config")(folder, skip_tokenizer_init=True)
    config = find("VllmConfig", "config")(device_config=find("DeviceConfig", "config")("cpu"))
    config.model_config = model_config
    become_rank(config)
    with using(config), torch.device("meta"), large_tensors_hollow():
        _without_kernels(backend)(vllm_config=config, prefix="")


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, KeyError) and error.args == ("vllm",):
        return True  # The model picks its attention from a table that has no place for vLLM's.
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    is_deciding = any(frame.f_code.co_name in _DECIDING_STEPS for frame in frames)
    is_vllms = str(frames[-1].f_globals.get("__name__")).startswith("vllm.")
    return isinstance(error, ValueError) and is_deciding and is_vllms


def is_refused(name: str, default_config: Any, backend: Any) -> bool:
    """A failure in any other step may be the default config's alone, so it decides nothing."""
    try:
        work_in_this_process()
        do_without_processor()
        with tempfile.TemporaryDirectory() as folder:
            _build(name, default_config, backend, folder)
    except _Accepted:
        return False
    except Exception as error:
        if isinstance(error, ImportError) or own_trouble_behind(error):
            raise
        if _is_refusal(error):
            return True
        said = traceback.format_exception_only(type(error), error)[-1].splitlines()[0][:200]
        raise NotJudgedError(
            f"vLLM's Transformers backend cannot be tried on the default config of {name} "
            f"({said}), so only `archreg check MODEL` can tell whether it serves such a model"
        ) from None
    raise ChangedEngineError("its Transformers backend does not call _create_attention_instances")
