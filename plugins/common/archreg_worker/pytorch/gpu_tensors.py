"""Sends the tensors that are meant for a GPU to the meta device."""

from __future__ import annotations

import importlib
from typing import Any

from ..patches import home_of, wrap


def _is_gpu(torch: Any, device: object) -> bool:
    if isinstance(device, str):
        return device.partition(":")[0] == "cuda"
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return type(device) is int


def redirection_to_meta() -> Any:
    """A context manager. Devices keep their names; only tensors go elsewhere."""
    torch: Any = importlib.import_module("torch")

    def __torch_function__(
        _: object, function: Any, __: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or ())
        if function is torch.Tensor.cuda:
            return args[0].to("meta")
        if function is torch.Tensor.pin_memory:  # Only the driver can pin memory.
            return args[0]
        if function in (torch.Tensor.to, torch._C._nn._parse_to):
            args = ["meta" if _is_gpu(torch, each) else each for each in args]
        if _is_gpu(torch, kwargs.get("device")):
            kwargs["device"] = "meta"
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return function(*args, **kwargs)

    members = {"__torch_function__": __torch_function__}
    return type("ToMeta", (torch.overrides.TorchFunctionMode,), members)()


def redirect_default_device() -> None:
    """`with torch.device("cuda")` takes effect after every other mode, so it is patched apart."""
    torch: Any = importlib.import_module("torch")

    def construct(real: Any, context: Any, device: object) -> None:
        real(context, "meta" if _is_gpu(torch, device) else device)

    wrap(home_of("DeviceContext", "torch.utils._device").DeviceContext, "__init__", construct)
