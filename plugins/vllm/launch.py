"""The config stage: vLLM's own parser for `vllm serve`, and the config that it makes."""

from __future__ import annotations

import argparse
import copy
import dataclasses
import functools
import os
from importlib.machinery import PathFinder
from typing import Any, NoReturn

from archreg_worker.meta_tensors import has_tokenizer, has_weights, is_remote
from archreg_worker.patches import assign, derive
from archreg_worker.rehearsal import NotJudgedError, Rehearsal

from . import described_gpu, frontend, versions
from .internals import find, find_or_none
from .parsers import propose_tool_parser
from .translations import translation


class UsageError(Exception):
    """What the parser would print before it exits."""


def _is_module(name: str) -> bool:
    """Nothing is imported, since a package's own code would run."""
    folders = None
    for part in name.split("."):
        spec = PathFinder.find_spec(part, folders) if part.isidentifier() else None
        if spec is None:
            return False
        places = spec.submodule_search_locations
        folders = list(places) if places is not None else []
    return True


@functools.cache
def argument_parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    """That of `vllm`, and that of its subcommand `serve`."""

    def refuse(_: object, status: int = 0, message: str | None = None) -> NoReturn:
        if status == 0:
            raise NotJudgedError("these arguments ask for help, and start nothing")
        raise UsageError((message or "").strip())

    flexible = find("FlexibleArgumentParser")
    quiet = {"exit": refuse, "print_usage": lambda *_: None, "print_help": lambda *_: None}
    parser: argparse.ArgumentParser = derive(flexible, quiet)(prog="vllm")
    serve = parser.add_subparsers(dest="subparser").add_parser("serve")
    find("make_arg_parser")(serve)
    return parser, serve


def _parse(rehearsal: Rehearsal, arguments: list[str]) -> Any:
    try:
        return argument_parsers()[0].parse_args(["serve", rehearsal.model, *arguments])
    except UsageError as error:
        if change := translation(str(error), arguments, rehearsal.model):
            rehearsal.note("try", change)
        raise


class Launch:
    """The options of one `vllm serve`, less those that a rehearsal cannot follow."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal = rehearsal
        self.options = options = _parse(rehearsal, rehearsal.arguments)
        assign(options, "model", rehearsal.model)
        assign(options, "trust_remote_code", rehearsal.trusts_remote_code)
        versions.keep_processor_cache_private(options)
        try:
            find("validate_parsed_serve_args")(options)
        except Exception:
            if options.enable_auto_tool_choice and not options.tool_call_parser:
                propose_tool_parser(rehearsal, options)
            raise
        options.skip_tokenizer_init |= getattr(options, "tokens_only", False)
        self._check_parser_names()
        self._leave_out_remote_draft()
        self.has_weights = has_weights(rehearsal.model)
        self.remote_tokenizer = options.tokenizer if is_remote(options.tokenizer) else ""
        if self.remote_tokenizer:
            options.tokenizer = None
        tokenizer = options.tokenizer or rehearsal.model
        # A path that leads nowhere is for vLLM to refuse.
        self.lacks_tokenizer = bool(self.remote_tokenizer) or (
            os.path.isdir(tokenizer) and not has_tokenizer(tokenizer)
        )
        # vLLM tells Mistral's format by its weights, so it must be told where they are absent.
        configs = {"config.json", "params.json"}.intersection(os.listdir(rehearsal.model))
        if not self.has_weights and configs == {"params.json"} and options.config_format == "auto":
            options.config_format = "mistral"

    def _check_parser_names(self) -> None:
        options = self.options
        if options.tool_parser_plugin and self._may_run(options.tool_parser_plugin):
            find("ToolParserManager").import_tool_parser(options.tool_parser_plugin)
        elif options.tool_parser_plugin:
            options.enable_auto_tool_choice, options.tool_call_parser = False, None
        plugin = versions.reasoning_parser_plugin(options)
        if plugin and self._may_run(plugin):
            find("ReasoningParserManager", "reasoning").import_reasoning_parser(plugin)
        elif plugin:
            options.reasoning_parser = options.reasoning_parser_plugin = ""
        if options.enable_auto_tool_choice or versions.server_checks_reasoning_parser(options):
            find("validate_api_server_args")(options)

    def _may_run(self, plugin: str) -> bool:
        """Parser plugins mostly come with a model, so they count as its code.

        vLLM only logs one that is absent, and then misses the parser, or serves without it.
        """
        self._rehearsal.depend_on_file(plugin)
        is_file = os.path.isfile(plugin) and os.access(plugin, os.R_OK)
        if not is_file and not (find_or_none("import_plugin") and _is_module(plugin)):
            raise FileNotFoundError(f"The parser plugin {plugin} is absent or cannot be read")
        if not self._rehearsal.trusts_remote_code:
            reason = f"the parser in {plugin} runs only with archreg's --trust-remote-code"
            self._rehearsal.leave_unjudged("config", reason)
        return self._rehearsal.trusts_remote_code

    def _leave_out_remote_draft(self) -> None:
        draft = (self.options.speculative_config or {}).get("model")
        if is_remote(draft):
            self._rehearsal.leave_unjudged("build", f"the draft model {draft} is not on this host")
            self.options.speculative_config = None

    def given(self) -> dict[str, tuple[Any, Any]]:
        """The value and the default of each of the engine's options in which those differ."""
        rehearsal = self._rehearsal
        typed, usual = (vars(_parse(rehearsal, each)) for each in (rehearsal.arguments, []))
        fields = dataclasses.fields(find("AsyncEngineArgs", "engine.arg_utils"))
        names = (each.name for each in fields if each.name not in ("model", "trust_remote_code"))
        return {
            name: (typed[name], usual[name])
            for name in names
            if name in usual and typed[name] != usual[name]
        }

    def _changed(self, **changes: object) -> Any:
        options = copy.deepcopy(self.options)
        vars(options).update(changes)
        options.skip_tokenizer_init |= self.lacks_tokenizer
        return options

    def model_context(self) -> int:
        """The model's own, which takes no more than its part of the config."""
        options = self._changed(max_model_len=None)
        arguments = find("AsyncEngineArgs", "engine.arg_utils").from_cli_args(options)
        return int(arguments.create_model_config().max_model_len)

    def configure(self, **changes: object) -> Any:
        """A new VllmConfig. Building a model leaves its traces in one, so each serves once."""
        options = self._changed(**changes)
        arguments = find("AsyncEngineArgs", "engine.arg_utils").from_cli_args(options)
        server = find("UsageContext", "usage.usage_lib").OPENAI_API_SERVER
        create = functools.partial(
            versions.call, arguments.create_engine_config, server, headless=options.headless
        )
        try:
            config = create()
        except Exception as error:
            if not (
                frontend.lacks_processor(self._rehearsal.model)
                and frontend.came_from_processor(error)
            ):
                raise
            frontend.do_without_processor()
            config = create()
        else:
            # vLLM's own models expect a tokenizer to keep, but its Transformers backend does not.
            if not versions.uses_transformers_backend(config.model_config):
                config.model_config.skip_tokenizer_init = self.options.skip_tokenizer_init
        versions.require_v1_engine()
        if not self.has_weights:
            versions.take_layers_for_quantised(config.quant_config)
        if versions.loader_class(config.load_config) is None:  # vLLM refuses in its own words.
            find("get_model_loader", "model_executor.model_loader")(config.load_config)
        described_gpu.check_count(self._rehearsal, options, config.parallel_config)
        described_gpu.adapt_config(config)
        return config
