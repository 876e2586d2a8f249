"""The classes that a launch names: the user's own code, which vLLM imports as it starts."""

from __future__ import annotations

import contextlib
import inspect
import traceback
from collections.abc import Iterator
from typing import Any

from archreg_worker.launch_program import arrive, up_to_arrival
from archreg_worker.patches import replace
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, own_trouble_behind

from . import versions
from .internals import find, home_of
from .launch import Launch

# Python puts these into every class.
_OF_ANY_CLASS = {
    *vars(type("Empty", (), {})),
    "__annotations__",
    "__abstractmethods__",
    "_abc_impl",
}


class ClassError(Exception):
    """vLLM's own error names neither the option nor, often, the class."""


@contextlib.contextmanager
def _blaming(argument: str, name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, NotJudgedError) or own_trouble_behind(error):
            raise
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            # No package of that name is to be installed, as it would be for another import.
            raise ClassError(f"{argument} names the absent module {error.name}") from None
        reason = traceback.format_exception_only(type(error), error)[-1].strip()
        raise ClassError(f"{argument} cannot be used: {reason}") from error


def _resolve(name: str) -> Any:
    return find("resolve_obj_by_qualname")(name)


def _overrides(own: Any, stock: type) -> set[str] | None:
    """None unless it is derived from `stock`."""
    if not (inspect.isclass(own) and issubclass(own, stock)):
        return None
    added = (vars(each) for each in own.__mro__ if each not in stock.__mro__)
    return {name for names in added for name in names if hasattr(stock, name)} - _OF_ANY_CLASS


def _require_constructor(own: Any, *keywords: str) -> None:
    """vLLM gives it these keywords, among others."""
    if inspect.isabstract(own):
        raise TypeError(f"it lacks {', '.join(sorted(own.__abstractmethods__))}")
    with contextlib.suppress(ValueError):  # A compiled class may have no signature.
        inspect.signature(own).bind_partial(**dict.fromkeys(keywords))


def import_classes(rehearsal: Rehearsal, launch: Launch, config: Any) -> str:
    """Gives the reason why vLLM's own worker cannot stand in for the launch's, if it cannot."""
    _import_scheduler(rehearsal, launch.options.scheduler_cls)
    _import_connectors(config)
    own_worker = _import_worker(launch, config)
    return _import_executor(config) or own_worker


def _import_scheduler(rehearsal: Rehearsal, name: object) -> None:
    # The default of older versions is a class of their V0 engine, which they then replace.
    if not isinstance(name, str) or name == find("EngineArgs", "engine.arg_utils").scheduler_cls:
        return
    with _blaming(f"--scheduler-cls {name}", name):
        own = _resolve(name)
        _require_constructor(own, "vllm_config", "kv_cache_config", "structured_output_manager")
    overrides = _overrides(own, find("Scheduler", "v1.core.sched.scheduler"))
    if not own.__module__.startswith("vllm.") and (overrides is None or "__init__" in overrides):
        rehearsal.leave_unjudged("config", f"the constructor of {name} needs a running engine")


def _import_connectors(config: Any) -> None:
    for kind in ("kv", "ec"):
        transfer = getattr(config, f"{kind}_transfer_config", None)
        if name := getattr(transfer, f"{kind}_connector", None):
            home = f"distributed.{kind}_transfer.{kind}_connector.factory"
            factory = find(f"{kind.upper()}ConnectorFactory", home)
            module = getattr(transfer, f"{kind}_connector_module_path", None) or ""
            with _blaming(f"--{kind}-transfer-config {name}", module):
                factory.get_connector_class(transfer)
    manager = getattr(config, "ec_manager_config", None)
    if name := getattr(manager, "encoder_cache_manager_cls", None):
        with _blaming(f"--ec-manager-config {name}", name):
            _resolve(name)


def _import_executor(config: Any) -> str:
    name = config.parallel_config.distributed_executor_backend
    if not isinstance(name, str) or "." not in name:
        return ""
    with _blaming(f"--distributed-executor-backend {name}", name):
        own = find("Executor", "v1.executor.abstract").get_class(config)
    is_vllms = own.__module__.startswith("vllm.")
    return "" if is_vllms else f"the launch's own executor {name} starts the workers"


def _import_worker(launch: Launch, config: Any) -> str:
    name, reason = launch.options.worker_cls, ""
    if name != "auto":
        with _blaming(f"--worker-cls {name}", name):
            own = _resolve(name)
            _require_constructor(own, "vllm_config", "local_rank", "rank")
        stock = _resolve(launch.configure(worker_cls="auto").parallel_config.worker_cls)
        if (overrides := _overrides(own, stock)) is None:
            reason = f"the worker {name} is not derived from {stock.__name__}, which is rehearsed"
        elif overrides:
            reason = f"the worker {name} has its own {min(overrides)}, which is not rehearsed"
    if extension := launch.options.worker_extension_cls:
        home = home_of("WorkerWrapperBase")
        wrapper = versions.call(home.WorkerWrapperBase, vllm_config=config, rpc_rank=0)
        _resolve(config.parallel_config.worker_cls)  # Its failure would not be the extension's.
        # The next step would construct the worker.
        stop = replace(home, "set_current_vllm_config", arrive)
        with stop, _blaming(f"--worker-extension-cls {extension}", extension):
            up_to_arrival(lambda: wrapper.init_worker([{"vllm_config": config}]))
    return reason
