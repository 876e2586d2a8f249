"""Finds the parser with which a server or a chat fails, by trying SGLang's code without it."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from archreg_worker.chat import Body
from archreg_worker.patches import silence
from archreg_worker.rehearsal import Rehearsal, own_trouble_behind

from .blame import flag_of
from .server import Server
from .stages import find

PARSERS = ("tool_call_parser", "reasoning_parser")


class ParserError(Exception):
    """The server does not start with this parser."""


class UnfitParser(NamedTuple):
    argument: str
    values: str  # These would do in its place.


def _start_parsers(server: Server) -> Any:
    """What the scheduler and the server do with them as they start. Gives the chat handler."""
    home, manager = find("managers.scheduler"), server.manager
    scheduler = object.__new__(home.Scheduler)
    scheduler.server_args, scheduler.model_config = server.options, manager.model_config
    scheduler.skip_tokenizer_init = manager.tokenizer is None
    with contextlib.ExitStack() as patches:
        for name in ("get_tokenizer", "get_tokenizer_from_processor"):
            patches.enter_context(silence(home, name, manager.tokenizer))
        patches.enter_context(silence(home, "get_processor"))
        scheduler.init_tokenizer()
    return server.new_chat_handler()


def check_parsers(rehearsal: Rehearsal, server: Server) -> None:
    if not any(map(server.manager.config_value, PARSERS)):
        return
    try:
        _start_parsers(server)
    except Exception as error:
        parser = None if own_trouble_behind(error) else unfit_parser(server, None)
        if parser is None:
            raise
        rehearsal.note("argument", parser.argument)
        rehearsal.note("values", parser.values)
        raise ParserError(f"{parser.argument} does not fit this model: {error}") from error


def works(server: Server, body: Body | None, **settings: object) -> bool:
    """Whether the parsers start with these settings, and the request, if there is one, is taken."""
    with find("runtime_context", "get_serving")().override(**settings):
        try:
            handler = _start_parsers(server)
            if body is not None:
                server.chat(body, handler)
        except Exception:
            return False
    return True


def unfit_parser(server: Server, body: Body | None) -> UnfitParser | None:
    """For a chat request that has failed. Without one, it is the start that has."""
    for setting in PARSERS:
        value = server.manager.config_value(setting)
        if value and works(server, body, **{setting: None}):
            # Nearly all parsers run with any tokenizer, so only SGLang's own choice is evidence.
            choice = getattr(server.templates, f"suggested_{setting}")
            fits = choice and works(server, body, **{setting: choice})
            return UnfitParser(f"{flag_of(setting)} {value}", choice if fits else "")
    return None
