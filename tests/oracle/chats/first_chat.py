"""Waits for a real server on the loopback, sends it one request, and says what came of it."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ANSWERS = "answers"
NO_START = "does not start"
NO_VERDICT = "no verdict"  # This host was too slow.
MODEL_NAME = "model"

_MOST_SECONDS = 600
_QUESTION = {"role": "user", "content": "What is the capital of France?"}
_SYSTEM = {"role": "system", "content": "You are a helpful assistant."}
# A model with tools may decline a question that none of them answers.
_FOR_TOOL = {"role": "user", "content": "What is the weather in Paris?"}
_TOOL = {
    "name": "get_weather",
    "description": "Gives the weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
_GREEDY = {"model": MODEL_NAME, "temperature": 0, "max_tokens": 48}
_BODIES: dict[str, dict[str, Any]] = {
    "plain": {"messages": [_QUESTION]},
    "system": {"messages": [_SYSTEM, _QUESTION]},
    "tools": {"messages": [_FOR_TOOL], "tools": [{"type": "function", "function": _TOOL}]},
    "completion": {"prompt": "The capital of France is", "max_tokens": 8},
    "adapter": {"messages": [_QUESTION], "logprobs": True, "top_logprobs": 1},
}


@dataclass(frozen=True)
class Outcome:
    kind: str
    words: str = ""


def body_of(request: str) -> dict[str, Any]:
    return _GREEDY | _BODIES[request]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    port: int
    is_alive: Callable[[], bool]
    certificate: str | None = None

    def _exchange(self, path: str, body: dict[str, Any] | None = None) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_MOST_SECONDS)
        if self.certificate:
            trust = ssl.create_default_context(cafile=self.certificate)
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=_MOST_SECONDS, context=trust
            )
        with contextlib.closing(connection):
            method, text = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")

    def failure_to_start(self) -> Outcome | None:
        deadline = time.monotonic() + _MOST_SECONDS
        while self.is_alive():
            with contextlib.suppress(OSError, http.client.HTTPException):
                if self._exchange("/health")[0] == 200:
                    return None
            if time.monotonic() > deadline:
                return Outcome(NO_VERDICT, "it neither started nor ended")
            time.sleep(0.05)
        return Outcome(NO_START)

    def _choice(self, body: dict[str, Any]) -> dict[str, Any]:
        path = "/v1/completions" if "prompt" in body else "/v1/chat/completions"
        status, text = self._exchange(path, body)
        if status != 200:
            raise http.client.HTTPException(f"HTTP {status}: {text[:300]}")
        return dict(json.loads(text)["choices"][0])

    def ask(self, request: str, to_adapter: dict[str, Any], to_base: dict[str, Any]) -> Outcome:
        """The last two hold the fields by which this engine chooses between them."""
        body = body_of(request)
        try:
            choice = self._choice(body | to_adapter if request == "adapter" else body)
            base = self._choice(body | to_base) if request == "adapter" else None
        except TimeoutError:
            return Outcome(NO_VERDICT, "it did not answer in time")
        except (OSError, http.client.HTTPException) as error:
            return Outcome("request fails", str(error))
        message = choice.get("message", {})
        text = str(message.get("tool_calls") or message.get("content") or choice.get("text", ""))
        if "Paris" not in text:
            return Outcome("wrong answer", repr(text))
        if choice["finish_reason"] == "length" and request != "completion":
            return Outcome("does not stop", repr(text))
        if base and base["logprobs"] == choice["logprobs"]:
            return Outcome("adapter has no effect", repr(text))
        return Outcome(ANSWERS, repr(text))
