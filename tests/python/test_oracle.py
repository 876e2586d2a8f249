"""How the oracle observes a first chat, and how it counts what it saw."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import SOURCE

sys.path.append(str(SOURCE / "tests"))
from oracle.answers import Answer
from oracle.chats.first_chat import ANSWERS, NO_START, NO_VERDICT, Outcome, Server
from oracle.chats.grades import columns_of
from oracle.chats.launches import HARMLESS, UNSEEN

BAD, FAILS = "invalid_template", "request fails"


@pytest.mark.parametrize(
    ("damage", "outcome", "verdict", "cause", "columns"),
    [
        (HARMLESS, ANSWERS, "starts", "", "sound"),
        (HARMLESS, ANSWERS, "serves_wrongly", BAD, "sound, sound flagged"),
        (HARMLESS, ANSWERS, "not_judged", "", "sound, not judged"),
        (HARMLESS, FAILS, "starts", "", "failing, failing passed"),
        (BAD, FAILS, "starts", "", "failing, failing passed"),
        (BAD, FAILS, "serves_wrongly", BAD, "failing"),
        (BAD, FAILS, "serves_wrongly", "unknown", "failing, wrong cause"),
        (BAD, FAILS, "refused", BAD, "failing, wrong verdict"),
        (BAD, NO_START, "refused", BAD, "failing"),
        (BAD, NO_START, "serves_wrongly", "unknown", "failing, wrong verdict, wrong cause"),
        (BAD, ANSWERS, "starts", "", "survived"),
        (BAD, ANSWERS, "serves_wrongly", BAD, "survived, survived flagged"),
        (UNSEEN, "wrong answer", "starts", "", "failing, unseen"),
    ],
)
def test_a_case_is_counted_by_what_the_engine_did(damage, outcome, verdict, cause, columns):
    found = columns_of((damage,), Outcome(outcome), Answer(verdict, cause, "", ""))
    assert ", ".join(found) == f"cases, {columns}"


def test_a_case_without_a_verdict_is_in_no_other_column():
    assert columns_of((BAD,), Outcome(NO_VERDICT), Answer("starts", "", "", "")) == [NO_VERDICT]


@pytest.mark.parametrize(
    ("kind", "status", "text", "finish", "logprobs", "outcome"),
    [
        ("plain", 200, "Paris.", "stop", {}, ANSWERS),
        ("plain", 400, "Paris.", "stop", {}, FAILS),
        ("plain", 200, None, "stop", {}, "wrong answer"),
        ("plain", 200, "Paris. user What", "length", {}, "does not stop"),
        ("adapter", 200, "Paris.", "stop", {"model": -1.1, "tuned": -1.2}, ANSWERS),
        ("adapter", 200, "Paris.", "stop", {"model": -1.1, "tuned": -1.1}, "adapter has no effect"),
    ],
)
def test_the_outcome_follows_from_the_response(kind, status, text, finish, logprobs, outcome):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            model = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
            choice = {"message": {"content": text}, "finish_reason": finish}
            self.send_response(status)
            self.end_headers()
            choices = [choice | {"logprobs": logprobs.get(model)}]
            self.wfile.write(json.dumps({"choices": choices}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        found = Server(mock.server_port, lambda: True).ask(kind, {"model": "tuned"}, {})
        mock.shutdown()
    assert found.kind == outcome
