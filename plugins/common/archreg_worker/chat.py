"""Sends the first chat requests through an engine's own code, and reports the tokens that come out.

Prompts are compared with one another, and not decoded, since not all tokenizers give a text back.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .evidence import chain_of
from .rehearsal import NotJudgedError, Rehearsal, own_trouble_behind
from .templates import Failure, Watch

Body = dict[str, Any]
# The templates that a launch might use, by the file or flag that holds them. The engine's first
# choice comes first.
Sources = Mapping[str, Sequence[object]]

_QUESTION, _OTHER_QUESTION = "Hi", "What is the capital of France"
_ANSWER, _OTHER_ANSWER = "Hello there", "It is Paris and no other city"
_SYSTEM = {"role": "system", "content": "Answer in few words"}
_TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Gives the weather in a city",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string", "description": "Its name"}},
            "required": ["city"],
        },
    },
}

_MARKER = re.compile(r"\s*(<.+>|\[.+\])\s*", re.DOTALL)
# Narrower, since a model can be trained to write a plain tag and then its end token.
_END_MARKER = re.compile(r"<[|\uff5c][^\s<>]+[|\uff5c]>|</s>|<end_of_turn>")
# These are trained to give <eos> after the <end_of_turn> with which their templates end.
_ADD_THEIR_OWN_EOS = ("gemma", "gemma2", "recurrent_gemma")
_MOST_TOKENS_TRIED = 50


class NoTemplateError(Exception):
    """The engine has no chat template for this model."""


class RequestError(Exception):
    """The request fails for a reason outside the template, which the adapter has reported."""


@dataclass(frozen=True)
class Prompt:
    """A request as it reaches the scheduler."""

    ids: Sequence[int]
    stop_ids: Sequence[int]
    stop_strings: Sequence[str] = ()


@dataclass(frozen=True)
class ChatServer:
    # Takes the body of a request to /v1/chat/completions, less its `model`. It raises if the
    # request fails: NoTemplateError, RequestError, or whatever the engine raised.
    render: Callable[[Body], Prompt]
    tokenizer: Any  # As those of transformers.
    embeddings: int
    watch: Watch
    sources: Sources = field(default_factory=dict)
    chat_flags: Sequence[str] = ()  # The launch asks for chat features with these.
    has_tools: bool = False
    model_type: str = ""


def token_text(tokenizer: Any, token: int) -> str:
    return str(tokenizer.convert_ids_to_tokens([token], skip_special_tokens=False)[0] or "")


def judge_vocabulary(rehearsal: Rehearsal, tokenizer: Any, embeddings: int) -> None:
    """For any model that takes text. Published ones have markers past their embeddings."""
    rehearsal.report_serving("embeddings", embeddings)
    special = set(tokenizer.all_special_ids)
    vocabulary = tokenizer.get_vocab().items()
    beyond = dict(sorted((token, text) for text, token in vocabulary if token >= embeddings))
    ordinary = [at for at, text in beyond.items() if not (at in special or _MARKER.fullmatch(text))]
    # A token that is special in some other way decodes to nothing.
    texts = [
        tokenizer.decode([each], skip_special_tokens=True) for each in ordinary[:_MOST_TOKENS_TRIED]
    ]
    for text in (_QUESTION, *texts):
        if (token := max(tokenizer.encode(text), default=0)) >= embeddings:
            rehearsal.report_serving("token", "text", token, token_text(tokenizer, token))
            return
    for token, text in itertools.islice(beyond.items(), 1):
        rehearsal.report_serving("token", "unused", token, text)


def judge(rehearsal: Rehearsal, server: ChatServer) -> Prompt | None:
    """Gives the shortest chat's prompt, if there is one."""
    judge_vocabulary(rehearsal, server.tokenizer, server.embeddings)
    for flag in server.chat_flags:
        rehearsal.report_serving("asks", flag)
    trial = _Trial(rehearsal, server)
    try:
        return trial.run()
    except RequestError:
        rehearsal.report_serving("serves", "chat")
    except NoTemplateError:
        rehearsal.report_serving("serves", "chat" if server.sources else "completions")
        for source in itertools.islice(server.sources, 1):
            rehearsal.report_serving("template", source)
            reason = "the engine takes no default template from there"
            rehearsal.report_serving("request", "plain", "failed", reason)
    return None


def report_ended_start(
    rehearsal: Rehearsal, error: Exception, watch: Watch, sources: Sources
) -> None:
    """For an error that ends the start. Some servers try the template as they are set up."""
    if (failure := watch.failure) and watch.error in chain_of(error):
        _report_source(rehearsal, watch, sources)
        _report_failure(rehearsal, "start", failure)


def _report_source(rehearsal: Rehearsal, watch: Watch, sources: Sources) -> None:
    if watch.source is not None:
        holders = (name for name, held in sources.items() if watch.source in held)
        rehearsal.report_serving("template", next(holders, "the engine's own files"))


def _report_failure(rehearsal: Rehearsal, name: str, failure: Failure) -> None:
    rehearsal.report_serving("request", name, failure.outcome, failure.message, failure.line or "")


def _user(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def _first_turn(answer: str) -> list[dict[str, str]]:
    return [_user(_QUESTION), {"role": "assistant", "content": answer}]


def _shared_start(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second)) if one != other)
    return next(differing, min(len(first), len(second)))


def _shared_end(first: Sequence[int], second: Sequence[int]) -> int:
    return _shared_start(first[::-1], second[::-1])


class _Trial:
    def __init__(self, rehearsal: Rehearsal, server: ChatServer) -> None:
        self._rehearsal = rehearsal
        self._report = rehearsal.report_serving
        self._server = server
        self._highest = 0

    def run(self) -> Prompt | None:
        plain = self._try("plain", [], None)
        self._report("serves", "chat")
        if plain is not None:
            self._try("system", [_SYSTEM], plain)
            self._try("history", _first_turn(_ANSWER), None)
            if self._server.has_tools:
                self._try("tools", [], plain, tools=[_TOOL], tool_choice="auto")
            self._report_turn(plain)
            self._report_token("prompt", self._highest)
        return plain

    def _render(self, messages: list[dict[str, str]], **more: object) -> Prompt | Failure:
        watch = self._server.watch
        watch.forget()
        try:
            prompt = self._server.render({"messages": messages, **more})
        except (NoTemplateError, RequestError, NotJudgedError):
            raise
        except Exception as error:
            if watch.failure is not None:
                return watch.failure
            if own_trouble_behind(error):
                raise
            if watch.rendered is not None and not watch.rendered.strip():
                return Failure("empty", "it renders nothing")
            reason = " ".join(str(error).split())[:300] or type(error).__name__
            raise NotJudgedError(f"a chat request fails outside the template ({reason})") from error
        self._highest = max([self._highest, *prompt.ids])
        return prompt

    def _try(
        self, name: str, opening: list[dict[str, str]], plain: Prompt | None, **more: object
    ) -> Prompt | None:
        result = self._render([*opening, _user(_QUESTION)], **more)
        if isinstance(result, Prompt):
            other = self._render([*opening, _user(_OTHER_QUESTION)], **more)
            if isinstance(other, Failure):
                result = other
            elif list(other.ids) == list(result.ids):
                is_blank = not (self._server.watch.rendered or "").strip()
                result = Failure("empty", "it renders nothing" if is_blank else "")
        # A tokenizer may have another template for tools.
        if name == "plain" or (isinstance(result, Failure) and name == "tools"):
            _report_source(self._rehearsal, self._server.watch, self._server.sources)
        if isinstance(result, Failure):
            _report_failure(self._rehearsal, name, result)
            return None
        is_ignored = plain is not None and list(result.ids) == list(plain.ids)
        self._report("request", name, "ignored" if is_ignored else "rendered")
        return result

    def _report_token(self, place: str, token: int) -> None:
        self._report("token", place, token, token_text(self._server.tokenizer, token))

    def _conversation(self, answer: str, question: str = "") -> Sequence[int]:
        """Empty if it is refused."""
        messages = _first_turn(answer)
        try:
            if question:
                result = self._render([*messages, _user(question)])
            else:
                result = self._render(messages, add_generation_prompt=False)
        except NotJudgedError:
            return ()
        return result.ids if isinstance(result, Prompt) else ()

    def _after_answer(self, question: str) -> Sequence[int] | None:
        """What follows the assistant's words, up to the user's next ones if there are any."""
        ids = self._conversation(_ANSWER, question)
        other = self._conversation(_OTHER_ANSWER, question)
        if not ids or not other or list(ids) == list(other):
            return None
        end = _shared_start(ids, self._conversation(_ANSWER, _OTHER_QUESTION)) if question else None
        return ids[len(ids) - _shared_end(ids, other) : end]

    def _report_turn(self, plain: Prompt) -> None:
        tokenizer = self._server.tokenizer
        self._report("vocabulary", len(tokenizer))
        for token in plain.stop_ids:
            if 0 <= token < len(tokenizer):
                self._report_token("stop", token)
            elif token >= 0:
                self._report("token", "stop", token)
        for text in plain.stop_strings:
            self._report("token", "stop", -1, text)

        # Some engines and templates refuse an assistant's last word.
        ending = self._after_answer("")
        if ending is None:
            ending = self._after_answer(_QUESTION) or ()
        markers = self._markers_in(ending, plain)
        for token in markers:
            self._report_token("turn_end", token)
        if not markers and (found := _END_MARKER.search(tokenizer.decode(list(ending)))):
            self._report("token", "turn_end", -1, found[0])
        if set(markers) & set(plain.stop_ids):
            return

        for token in self._markers_in(self._after_answer(_QUESTION) or (), plain):
            self._report_token("next_turn", token)
        is_gemma_turn = any(token_text(tokenizer, each) == "<end_of_turn>" for each in markers)
        if is_gemma_turn and self._server.model_type in _ADD_THEIR_OWN_EOS:
            self._report_token("next_turn", tokenizer.eos_token_id)
        # Harmony's answers end with <|return|>, which becomes <|end|> in a conversation's past.
        if self._server.model_type == "gpt_oss":
            self._report_token("next_turn", tokenizer.convert_tokens_to_ids("<|return|>"))

    def _markers_in(self, ids: Sequence[int], plain: Prompt) -> list[int]:
        tokenizer = self._server.tokenizer
        special = set(tokenizer.all_special_ids)
        added = tokenizer.get_added_vocab().items()
        special.update(token for text, token in added if _MARKER.fullmatch(text))
        # Some tokenizers name one of their real markers as the unknown token.
        if "unk" in str(getattr(tokenizer, "unk_token", "")).lower():
            special.discard(tokenizer.unk_token_id)
        return [token for token in ids if token in special or token in plain.stop_ids]
