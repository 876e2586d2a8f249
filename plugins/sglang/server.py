"""SGLang's HTTP server in this process, with no socket. Requests stop short of the scheduler."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Coroutine, Iterator
from typing import Any, NoReturn

from archreg_worker.patches import assign, home_of, replace, silence

from .blame import blame_calls
from .stages import find

# The tokenizer has had its stage. The others open sockets, or take memory on a GPU.
_SKIPPED_STEPS = (
    "init_model_config",
    "init_tokenizer_and_processor",
    "init_ipc_channels",
    "init_positional_embeds_transport",
    "auto_create_handle_loop",
)
_OPTIONAL_ENDPOINT = "sglang.srt.entrypoints.openai.serving_responses"


class _Dispatched(BaseException):
    """It carries a request that was about to leave for the scheduler."""


def _dispatch(request: object) -> NoReturn:
    raise _Dispatched(request)


async def _nothing(*_: object, **__: object) -> None:
    return None


def _without_encoders() -> Any:
    """With --language-only, they are other servers."""
    return find("runtime_context", "get_disagg")().override(language_only=False)


class Server:
    def __init__(self, options: Any, manager: Any) -> None:
        self.options, self.manager = options, manager
        self.http = find("entrypoints.http_server")
        self.tls: Any = None  # The SSLContext, if uvicorn has made one.
        self._context = find("runtime_context")
        self._loop = asyncio.SelectorEventLoop()  # With uvloop, a refusal would seem to be its own.
        self._ports = self._choose_ports()
        templates = find("entrypoints.engine", "TemplateManager")
        blame_calls(templates, "_load_explicit_chat_template", "--chat-template")
        blame_calls(templates, "load_completion_template", "--completion-template")
        _, self.templates = find("entrypoints.engine", "init_tokenizer_manager")(
            options, self._ports, self._complete_manager
        )

    def run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._loop.run_until_complete(coroutine)

    def _choose_ports(self) -> Any:
        """Whether they are free is a matter of the host and the moment."""
        home = find("server_args")
        silence(home, "get_free_port_below_ephemeral", 1)
        silence(home, "wait_port_available")
        return home.PortArgs.init_new(self.options)

    def _complete_manager(self, options: Any, ports: Any) -> Any:
        manager, home = self.manager, find("managers.tokenizer_manager")
        for name in _SKIPPED_STEPS:
            silence(manager, name)
        for name in ("CudaVmmFeatureTransport", "start_cpu_monitor_thread"):
            silence(home, name)
        replace(manager, "_send_one_request", _dispatch)
        if manager.mm_processor is not None:  # It would work on the GPU, and in child processes.
            replace(manager.mm_processor, "process_mm_data_async", _nothing)
        # A rehearsal may write no file.
        logs = self._context.get_observability().override(
            log_requests_target=None, export_metrics_to_file=False
        )
        with logs, _without_encoders():
            type(manager).__init__(manager, options, ports, start_pd_bootstrap_service=False)
        return manager

    def new_chat_handler(self) -> Any:
        return self.manager.serving_chat_class(self.manager, self.templates)

    @contextlib.contextmanager
    def started(self) -> Iterator[None]:
        if self._context.get_serving().tokenizer_worker_num > 1:
            self._start_worker()
        self._configure_http()
        self._do_without_peers()
        life = self.http.lifespan(self.http.app)
        self.run(life.__aenter__())
        yield
        self.run(life.__aexit__(None, None, None))

    def _start_worker(self) -> None:
        """As far as its own checks. From there on, it does what a single one does."""
        silence(self.http, "get_main_process_id", 0)
        silence(self.http, "read_from_shared_memory", (self._ports, self.options, {}))
        silence(self.http, "publish")
        replace(self.http, "get_tokenizer_worker_class", _dispatch)
        with contextlib.suppress(_Dispatched):
            self.run(self.http.init_multi_tokenizer())

    def _configure_http(self) -> None:
        async def serve(server: Any, *_: object, **__: object) -> None:
            if not server.config.loaded:
                server.config.load()
            self.tls = server.config.ssl

        replace(home_of("Server", "uvicorn").Server, "serve", serve)
        settings = home_of("Config", "uvicorn.config")
        level = (
            "--log-level-http"
            if self._context.get_observability().log_level_http
            else "--log-level"
        )
        blame_calls(settings.Config, "configure_logging", level)
        blame_calls(settings, "create_ssl_context", "--ssl-certfile")
        silence(self.http, "_run_granian_server")
        with self._context.get_serving().override(tokenizer_worker_num=1):
            self.http._setup_and_run_http_server(
                self.options, self.manager, self.templates, self._ports, [{}], None
            )

    def _do_without_peers(self) -> None:
        serving, http = self._context.get_serving(), self.http
        for name in ("_wait_and_warmup", "_start_native_grpc_server_for_runtime"):
            silence(http, name)
        replace(http, "execute_warmups", _nothing)
        if serving.sidecar is not None:
            silence(find("entrypoints.sidecar"), "start_sidecar")
        if self._context.get_observability().enable_trace:
            tracing = find("observability.trace")
            silence(tracing, "get_otlp_span_exporter")
            silence(tracing.envs.SGLANG_TRACE_ASYNC, "get", False)
            if tracing.opentelemetry_imported:
                idle = home_of("SpanProcessor", "opentelemetry.sdk.trace").SpanProcessor()
                silence(tracing, "BatchSpanProcessor", idle)
        # It may download a vocabulary, and SGLang starts as well if it does not import.
        sys.modules.setdefault(_OPTIONAL_ENDPOINT, None)  # type: ignore[arg-type]
        if sys.modules[_OPTIONAL_ENDPOINT] is not None:
            silence(sys.modules[_OPTIONAL_ENDPOINT], "OpenAIServingResponses")

    def tokenise(self, request: Any) -> Any:
        """Takes a GenerateReqInput or an EmbeddingReqInput, and gives what the scheduler gets."""

        async def send() -> Any:
            try:
                await self.manager.generate_request(request).__anext__()
            except _Dispatched as end:
                return end.args[0]

        with _without_encoders():
            return self.run(send())

    def chat(self, body: dict[str, Any], handler: Any = None) -> Any:
        """As its `handle_request`, which renders in a thread, and keeps only an error's text."""
        handler = handler or self.http.app.state.openai_serving_chat
        request = self.http.ChatCompletionRequest(
            **{"model": self.manager.served_model_name, **body}
        )
        with contextlib.ExitStack() as patches:
            if not body.get("add_generation_prompt", True):
                # Only /tokenize offers this. A chat would take the last words for the user's.
                assign(request, "_format_add_generation_prompt", False)
                as_is = replace(handler, "_handle_last_assistant_message", lambda m, _: (m, None))
                patches.enter_context(as_is)
            if complaint := handler._validate_request(request):
                raise ValueError(complaint)
            return self.tokenise(handler._convert_to_internal_request(request)[0])
