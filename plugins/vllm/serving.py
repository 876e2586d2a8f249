"""The serving stage: vLLM sets up its server, and turns the first chat requests into tokens."""

from __future__ import annotations

import contextlib
import copy
import os
from typing import Any

from archreg_worker import chat, templates
from archreg_worker.patches import assign, home_of, silence
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import harmony, middleware, versions
from .api_server import ApiServer
from .frontend import Frontend
from .internals import find
from .parsers import blame_a_parser, unfit_parser

# The requests that find a turn's end are longer than the shortest chat.
_ROOM_FOR_REQUESTS = 1 << 15
_CHAT_ROUTE = "/v1/chat/completions"
_SOUND_SAMPLING = {
    "temperature": 1.0,
    "top_p": 1.0,
    "top_k": 1,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "max_completion_tokens": 1,
}


def embeddings_of(model: Any, model_config: Any) -> int:
    """Some models have more than their configs' vocabularies."""
    sizes = (getattr(each, "org_vocab_size", None) for each in model.modules())
    return max([model_config.get_vocab_size(), *(each for each in sizes if isinstance(each, int))])


def _chat_flags(options: Any, config: Any) -> list[str]:
    asked = {
        "--enable-auto-tool-choice": options.enable_auto_tool_choice,
        "--reasoning-parser": versions.reasoning_parser(config),
        "--default-chat-template-kwargs": getattr(options, "default_chat_template_kwargs", None),
    }
    # Then each request may bring a template of its own.
    is_open = getattr(options, "trust_request_chat_template", False)
    return [flag for flag, value in asked.items() if value and not is_open]


def template_sources(options: Any) -> chat.Sources:
    sources = templates.template_files(options.tokenizer or options.model, options.model)
    if not options.chat_template:
        return sources
    given = find("load_chat_template")(options.chat_template)
    name = options.chat_template if os.path.exists(options.chat_template) else "--chat-template"
    return {name: [given], **sources}


class Serving:
    def __init__(
        self, rehearsal: Rehearsal, options: Any, frontend: Frontend, watch: templates.Watch
    ) -> None:
        self._rehearsal = rehearsal
        self._options = copy.copy(options)
        self._frontend = frontend
        self._config = frontend.config
        self._watch = watch

    def judge(self, model: Any) -> None:
        """`model` is the last stage of the pipeline."""
        rehearsal, options, tokenizer = self._rehearsal, self._options, self._frontend.tokenizer
        if other := versions.other_server(options):
            raise NotJudgedError(f"the launch runs vLLM's {other} server, which is not rehearsed")
        model_config = self._config.model_config
        tasks = versions.supported_tasks(model, model_config)
        embeddings = embeddings_of(model, model_config)
        context = model_config.max_model_len
        if "generate" in tasks:
            assign(model_config, "max_model_len", max(context, _ROOM_FOR_REQUESTS))
        if getattr(options, "tool_server", None):
            rehearsal.leave_unjudged("serving", "only a real start reaches its tool server")
            options.tool_server = None
        harmony.supply_vocabulary(rehearsal, tokenizer)
        if tokenizer is not None and not model_config.is_multimodal_model:
            # vLLM seeks a template in a processor, for which transformers loads the tokenizer anew.
            loader = home_of("AutoTokenizer", "transformers").AutoTokenizer
            silence(loader, "from_pretrained", tokenizer, optional=True)
        middleware.require_members(options.middleware)
        self._server = self._set_up(tasks)
        if not middleware.passes(rehearsal, self._server, options.middleware, "/health"):
            return
        if tokenizer is None:
            return
        if "generate" not in tasks:
            rehearsal.report_serving("serves", "other")
            if embeddings:
                chat.judge_vocabulary(rehearsal, tokenizer, embeddings)
            return
        server = chat.ChatServer(
            self._render,
            tokenizer,
            embeddings,
            self._watch,
            template_sources(options),
            _chat_flags(options, self._config),
            has_tools=options.enable_auto_tool_choice,
            model_type=model_config.hf_config.model_type,
        )
        shortest = chat.judge(rehearsal, server)
        if shortest is not None and len(shortest.ids) >= context:
            reason = f"the shortest one takes {len(shortest.ids)} tokens."
            rehearsal.report_serving("argument", f"--max-model-len {context}", reason)
        if shortest is not None and options.middleware:
            model_name = (options.served_model_name or [options.model])[0]
            body = {"model": model_name, "messages": [{"role": "user", "content": "Hi"}]}
            middleware.passes(rehearsal, self._server, options.middleware, _CHAT_ROUTE, body)

    def _set_up(self, tasks: tuple[str, ...]) -> ApiServer:
        try:
            return ApiServer(self._options, self._config, self._frontend.renderer, tasks)
        except NotJudgedError:
            raise
        except Exception as error:
            blame_a_parser(self._rehearsal, error, self._options, self._frontend.tokenizer)
            raise

    def _render(self, body: chat.Body) -> chat.Prompt:
        try:
            return self._server.render(body)
        except (chat.NoTemplateError, NotJudgedError):
            raise
        except Exception as error:
            if self._watch.failure is None and self._explain(body, error):
                raise chat.RequestError from error
            raise

    def _explain(self, body: chat.Body, error: Exception) -> bool:
        """Reports what fails a request that the template does not, if an experiment finds it."""
        report = self._rehearsal.report_serving
        if unfit := unfit_parser(self._options, self._frontend.tokenizer):
            report("argument", unfit.argument, unfit.message, unfit.values)
            if unfit.change:
                self._rehearsal.note("try", unfit.change)
            return True
        if not self._takes({**body, **_SOUND_SAMPLING}):
            return False
        for name in self._options.override_generation_config or ():
            # The request sets all that the server would default, but for this.
            key = "max_completion_tokens" if name == "max_new_tokens" else name
            others = {each: value for each, value in _SOUND_SAMPLING.items() if each != key}
            if not self._takes({**body, **others}):
                report("argument", "--override-generation-config", error)
                return True
        folder = self._options.generation_config
        folder = folder if os.path.isdir(folder) else self._rehearsal.model
        report("defaults", os.path.join(folder, "generation_config.json"), error)
        return True

    def _takes(self, body: chat.Body) -> bool:
        with contextlib.suppress(Exception):
            self._server.render(body)
            return True
        return False
