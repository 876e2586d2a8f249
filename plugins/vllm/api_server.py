"""vLLM's real API server, with no socket before it and no engine core behind it."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import json
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from types import SimpleNamespace
from typing import Any, NoReturn

from archreg_worker.chat import Body, NoTemplateError, Prompt
from archreg_worker.evidence import chain_of
from archreg_worker.patches import assign, replace, silence, wrap
from archreg_worker.rehearsal import ChangedEngineError

from . import versions
from .internals import find, home_of, variables

_NO_TEMPLATE = "default chat template is no longer allowed"


class _Stop(BaseException):
    """Carries a result past the handlers with which vLLM turns an Exception into a response."""

    def __init__(self, result: Any) -> None:
        self.result = result


class _OneThreadLoop(asyncio.SelectorEventLoop):
    """A template can be stopped only in the main thread, and vLLM renders in others."""

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


class _AbsentCore:
    """Stands in for the client of the engine's own process."""

    def __init__(self, tasks: tuple[str, ...]) -> None:
        self._tasks = tasks
        self.resources = SimpleNamespace(engine_dead=False)
        self.engine_ranks_managed = [0]
        self.was_asked = False

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        return self._tasks

    async def add_lora_async(self, request: object) -> bool:
        return True  # The weights stage has judged it.

    async def add_request_async(self, request: object) -> NoReturn:
        self.was_asked = True
        raise _Stop(request)

    async def abort_requests_async(self, requests: object) -> None:
        pass

    def shutdown(self, **_: object) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"the rehearsal's engine core has no {name}")


def _open_certificates(real: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Python's ssl does not say which file it misses, and would ask for a key's passphrase."""
    options["password"] = options.get("password") or "none"
    for name in ("certfile", "keyfile", "ca_certs"):
        if options.get(name):
            with open(options[name], "rb"):
                pass
    return real(*arguments, **options)


class ApiServer:
    """Raises whatever would end the server before it listens."""

    def __init__(self, options: Any, config: Any, renderer: Any, tasks: tuple[str, ...]) -> None:
        self._loop = _OneThreadLoop()
        self._options = options
        self._core = _AbsentCore(tasks)
        module = home_of("run_server_worker")
        uvicorn: Any = importlib.import_module("uvicorn")

        @contextlib.asynccontextmanager
        async def engine_client(*_: object, **__: object) -> AsyncIterator[Any]:
            yield _engine_with(self._core, config, renderer)

        def load(real: Callable[[Any], None], server_config: Any) -> NoReturn:
            real(server_config)
            raise _Stop(server_config.app)

        with (
            replace(module, "build_async_engine_client", engine_client),
            wrap(uvicorn.Config, "load", load),
            wrap(uvicorn.config, "create_ssl_context", _open_certificates),
        ):
            self._app = self._result_of(module.run_server_worker(os.devnull, None, options))
        self._app.middleware_stack = (
            self._app.middleware_stack or self._app.build_middleware_stack()
        )

    def _result_of(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        async def until_stopped() -> Any:
            try:
                response = await coroutine
            except _Stop as stop:
                return stop.result
            error = getattr(response, "error", response)
            if hasattr(error, "message"):  # Some versions answer with the error, and raise none.
                raise ValueError(error.message)
            raise ChangedEngineError("its server goes round the rehearsal's hooks")

        return self._loop.run_until_complete(until_stopped())

    def send(self, path: str, body: Body | None = None) -> None:
        """Goes through all middleware, and raises what that does. Any answer is left unread."""
        keys = self._options.api_key or variables().VLLM_API_KEY or ()
        headers = {"host": "localhost", "content-type": "application/json"}
        if keys:
            headers["authorization"] = f"Bearer {keys if isinstance(keys, str) else keys[0]}"
        scope: dict[str, object] = {
            "type": "http",
            "http_version": "1.1",
            "method": "POST" if body else "GET",
            "scheme": "http",
            "path": path,
            "raw_path": path.encode(),
            "query_string": b"",
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
            "client": ("127.0.0.1", 1),
            "server": ("127.0.0.1", self._options.port),
            "state": {},
        }
        events = [{"type": "http.request", "body": json.dumps(body).encode() if body else b""}]

        async def receive() -> Any:
            return events.pop() if events else await self._loop.create_future()

        async def send(_: object) -> None:
            pass

        self._core.was_asked = False
        try:
            self._loop.run_until_complete(self._app(scope, receive, send))
        except BaseException:
            if not self._core.was_asked:  # Middleware may wrap a _Stop in a group of its own.
                raise

    def render(self, body: Body) -> Prompt:
        request = find("ChatCompletionRequest")(**body)
        try:
            sent = self._result_of(
                self._app.state.openai_serving_chat.create_chat_completion(request, None)
            )
        except Exception as error:
            if any(_NO_TEMPLATE in str(each) for each in chain_of(error)):
                raise NoTemplateError from error
            raise
        sampling = sent.sampling_params
        return Prompt(sent.prompt_token_ids, sorted(sampling.all_stop_token_ids), sampling.stop)


def _engine_with(core: _AbsentCore, config: Any, renderer: Any) -> Any:
    module = home_of("AsyncLLM", "v1.engine.async_llm")
    versions.make_cores_reasoning_parser(config)
    if renderer is not None:
        # A second renderer would copy the tokenizer again. The server only logs what fails in
        # a warm-up, which runs a multimodal processor on its largest input.
        silence(module, "renderer_from_config", renderer, optional=True)
        silence(renderer, "warmup", optional=True)
        # An id that this refuses is wanted, to name its token.
        silence(renderer, "validate_token_ids", optional=True)
    silence(module.AsyncLLM, "_run_output_handler")
    assign(config.observability_config, "otlp_traces_endpoint", None)  # It would be sent spans.
    with silence(module.EngineCoreClient, "make_async_mp_client", core) as hook:
        engine = module.AsyncLLM(config, executor_class=None, log_stats=False)
    hook.require_call()
    return engine
