"""The stage serving: SGLang sets up its server, which warms up and takes the first chats."""

from __future__ import annotations

import os
import sys
from typing import Any

from archreg_worker import chat
from archreg_worker.patches import assign, silence
from archreg_worker.rehearsal import NotJudgedError, Rehearsal, own_trouble_behind
from archreg_worker.templates import UnboundedTemplateError, Watch, bounded, template_files

from .blame import flag_of
from .late_steps import check_extensions, configure_logs
from .launch import bare_manager
from .parsers import PARSERS, check_parsers, unfit_parser, works
from .runner import Embeddings
from .server import Server
from .stages import find, stage
from .warm_up_request import WarmUpRequest


def judge_serving(rehearsal: Rehearsal, options: Any, manager: Any, embeddings: Embeddings) -> None:
    """`manager` is None if the launch asks for no tokenizer."""
    context = find("runtime_context")
    if context.get_parallel().node_rank > 0:
        return rehearsal.waive("serving", "only the first node serves requests")
    rehearsal.note("part", "")
    with stage(rehearsal, "serving"), bounded() as watch:
        context.publish(options, role="tokenizer")
        configure_logs(options)
        _require_python_server()
        server = Server(options, manager or bare_manager(options))
        check_parsers(rehearsal, server)
        check_extensions(options, server.manager)
        if context.get_serving().tool_server:
            rehearsal.leave_unjudged("serving", "only a real start reaches its tool server")
        with context.get_serving().override(tool_server=None), server.started():
            try:
                # SGLang has tried the template before it listens, and would have waited for it.
                if isinstance(watch.error, UnboundedTemplateError):
                    raise watch.error
                WarmUpRequest(server, embeddings).send()
            except Exception as error:
                if watch.failure is not None:
                    chat.report_ended_start(rehearsal, error, watch, _sources(server))
                raise
            _Chats(rehearsal, server, watch).judge(embeddings.tokens)
    return None


def _require_python_server() -> None:
    context = find("runtime_context")
    others = {
        "an encoder's server": context.get_disagg().encoder_only,
        "the gRPC server": context.get_serving().smg_grpc_mode,
        "the Rust server": find("environ", "envs").SGLANG_RUST_SERVER.get(),
    }
    for name in filter(others.get, others):
        raise NotJudgedError(f"archreg does not rehearse {name}")
    if context.get_context().config_leaf("use_ray"):  # It runs the same server.
        find("ray.http_server")


def _is_for_other_endpoints(manager: Any) -> bool:
    """Models for transcripts and rankings generate, but their templates are not for chats."""
    if not manager.is_generation:
        return True
    speech = find("entrypoints.openai.transcription_adapters.base", "_ADAPTER_REGISTRY")
    if any(key in name for name in manager.model_config.hf_config.architectures for key in speech):
        return True
    template = getattr(manager.tokenizer, "chat_template", None)
    ranking = find("entrypoints.openai.serving_rerank")
    tests = (ranking._is_qwen3_reranker_template, ranking._is_qwen3_vl_reranker_template)
    return isinstance(template, str) and any(test(template) for test in tests)


def _sources(server: Server) -> chat.Sources:
    serving = find("runtime_context", "get_serving")()
    if serving.chat_template:  # SGLang edits the file's text.
        return {serving.chat_template: [getattr(server.manager.tokenizer, "chat_template", None)]}
    return template_files(serving.tokenizer_path)


class _Chats:
    def __init__(self, rehearsal: Rehearsal, server: Server, watch: Watch) -> None:
        self._rehearsal, self._server, self._watch = rehearsal, server, watch
        self._manager, self._tokenizer = server.manager, server.manager.tokenizer
        self._serving = find("runtime_context", "get_serving")()

    def judge(self, embeddings: int) -> None:
        is_other = _is_for_other_endpoints(self._manager)
        if is_other or self._tokenizer is None:
            self._rehearsal.report_serving("serves", "other" if is_other else "completions")
            if self._tokenizer is not None:
                chat.judge_vocabulary(self._rehearsal, self._tokenizer, embeddings)
            return
        # The requests that find a turn's end are longer than the shortest chat.
        context = self._manager.context_len
        assign(self._manager, "context_len", sys.maxsize)
        self._watch.source = None  # SGLang has also tried a template that it may not use.
        if source := self._source_without_jinja():
            self._rehearsal.report_serving("template", source)
        parsers = list(filter(self._manager.config_value, PARSERS))
        server = chat.ChatServer(
            self._render,
            self._tokenizer,
            embeddings,
            self._watch,
            _sources(self._server),
            # SGLang gives some architectures their parsers unasked.
            chat_flags=[flag_of(each) for each in parsers if getattr(self._server.options, each)],
            has_tools="tool_call_parser" in parsers,
            model_type=self._manager.model_config.hf_config.model_type,
        )
        shortest = chat.judge(self._rehearsal, server)
        if shortest and len(shortest.ids) >= context and not self._serving.allow_auto_truncate:
            reason = f"the shortest one takes {len(shortest.ids)} tokens."
            self._rehearsal.report_serving("argument", f"--context-length {context}", reason)

    def _source_without_jinja(self) -> str:
        templates, given = self._server.templates, self._serving.chat_template
        if templates.chat_template_name or templates.python_chat_template:
            name = templates.chat_template_name or templates.python_chat_template.name
            return given if given and given != name else f"SGLang's built-in {name}"
        spec = self._server.http.app.state.openai_serving_chat.chat_encoding_spec
        return f"SGLang's encoder {spec}" if spec else ""

    def _render(self, body: chat.Body) -> chat.Prompt:
        try:
            request = self._server.chat(body)
        except Exception as error:
            if "chat_template is not set" in str(error):
                raise chat.NoTemplateError from error
            is_usual = body.get("add_generation_prompt", True)
            if is_usual and self._watch.failure is None and not own_trouble_behind(error):
                self._explain(body, error)
            raise
        sampling, tokenizer = request.sampling_params, self._tokenizer
        stops = {
            *(sampling.stop_token_ids or ()),
            *(self._manager.model_config.hf_eos_token_id or ()),
            *(tokenizer.additional_stop_token_ids or ()),
            tokenizer.eos_token_id,
        }
        return chat.Prompt(
            list(request.input_ids), sorted(stops - {None}), sampling.stop_strs or ()
        )

    def _explain(self, body: chat.Body, error: Exception) -> None:
        """Reports what fails a request that the template does not, if an experiment finds it."""
        report, config = self._rehearsal.report_serving, self._manager.model_config
        if parser := unfit_parser(self._server, body):
            message = f"if it has tools, {error}" if "tools" in body else str(error)
            report("argument", parser.argument, message, parser.values)
            raise chat.RequestError from error
        with silence(config, "get_default_sampling_params", {}):
            if works(self._server, body):
                report("defaults", os.path.join(config.model_path, "generation_config.json"), error)
                raise chat.RequestError from error
