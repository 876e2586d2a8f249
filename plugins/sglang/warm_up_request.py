"""SGLang sends itself one request before it is ready, and exits if that fails."""

from __future__ import annotations

import contextlib
import ssl
import sys
import time
import urllib.parse
from types import SimpleNamespace
from typing import Any, NoReturn

from archreg_worker.chat import token_text
from archreg_worker.patches import home_of, replace, silence
from archreg_worker.rehearsal import NotJudgedError, own_trouble_behind

from .runner import Embeddings
from .server import Server
from .stages import find

_MOST_FLIGHTS = 4  # Of a TLS handshake.


class WarmUpError(Exception):
    """errors.yaml tells its kinds apart."""


def _shake_hands(server: ssl.SSLContext, host: str | None, authorities: str) -> None:
    """In memory, with the client's settings that `requests` would use."""
    client = home_of("create_urllib3_context", "urllib3.util").create_urllib3_context()
    client.load_verify_locations(authorities)
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = (
        client.wrap_bio(back, there, server_hostname=host),
        server.wrap_bio(there, back, server_side=True),
    )
    for end in ends * _MOST_FLIGHTS:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()


class WarmUpRequest:
    """SGLang's own function chooses the request. This stands in for the way to the server."""

    def __init__(self, server: Server, embeddings: Embeddings) -> None:
        self._server, self._embeddings = server, embeddings

    def send(self) -> None:
        context, http = find("runtime_context"), self._server.http
        is_skipped = context.get_serving().skip_server_warmup
        # With disaggregation it sends three ids, and stays up whatever comes of them.
        if is_skipped or context.get_disagg().disaggregation_mode != "null":
            return
        replace(http, "kill_process_tree", self._exit)
        getting = replace(http.requests, "get", self._get)
        with getting, replace(http.requests, "post", self._post) as hook, silence(time, "sleep"):
            http._execute_server_warmup(self._server.options)
        hook.require_call()

    def _get(self, url: str, verify: object, **_: object) -> Any:
        if self._server.tls is not None and isinstance(verify, str):
            try:
                _shake_hands(self._server.tls, urllib.parse.urlsplit(url).hostname, verify)
            except ssl.SSLCertVerificationError as error:
                raise WarmUpError(f"certificate verify failed: {error.verify_message}") from error
        facts = self._server.run(self._server.http.model_info())
        return SimpleNamespace(status_code=200, json=lambda: facts)

    def _post(self, url: str, json: dict[str, Any], **_: object) -> Any:
        path, http = urllib.parse.urlsplit(url).path, self._server.http
        kinds = {"/generate": http.GenerateReqInput, "/encode": http.EmbeddingReqInput}
        if path == "/v1/chat/completions":
            self._server.chat(json)
        elif path in kinds:
            if find("runtime_context", "get_parallel")().num_dp_ranks > 1:  # Each gets the same.
                json = {key: each[0] if type(each) is list else each for key, each in json.items()}
            self._embed(max(self._server.tokenise(kinds[path](**json)).input_ids, default=0))
        return SimpleNamespace(status_code=200)

    def _embed(self, token: int) -> None:
        tokens, fatal_id = self._embeddings
        if fatal_id is not None and token >= fatal_id:
            tokenizer = self._server.manager.tokenizer
            text = token_text(tokenizer, token) if tokenizer is not None else ""
            raise WarmUpError(f"It has {text} (id {token}), and the model embeds {tokens} tokens.")

    def _exit(self, *_: object) -> NoReturn:
        error = sys.exc_info()[1]
        if error is None:
            raise NotJudgedError("its warm-up fails, and gives no reason")
        if isinstance(error, (WarmUpError, NotJudgedError)) or own_trouble_behind(error):
            raise error
        raise WarmUpError(str(error)) from error
