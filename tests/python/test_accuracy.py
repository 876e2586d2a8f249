"""The tool that scores memory verdicts against recorded starts, and its records."""

import csv
import dataclasses
import hashlib
import sys

import pytest
from harness import SOURCE

sys.path.append(str(SOURCE / "tests"))
from accuracy import tokenizers
from accuracy.logs import grade, read_index
from accuracy.records import Answer, Record, answer_in, read_records
from accuracy.scores import shortfalls
from oracle import answers

TABLES = SOURCE / "tests/accuracy"
START = Record("a", "0.19.0", "m", "H100", 79.19, "", "started", weights_gib=10, room_gib=50)
REFUSAL = dataclasses.replace(START, outcome="refused_memory", weights_gib=None, room_gib=None)
RIGHT = (START, Answer("starts", "", 10.1, 50.2))


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        ([RIGHT] * 6 + [(START, Answer("too_close", "", 10, 50))], None),
        ([RIGHT] * 5 + [(START, Answer("too_close", "", 10, 50))], "undecided"),
        ([RIGHT] * 9 + [(START, Answer("too_large", "", 10, 50))], "a real start is refused"),
        ([RIGHT] * 9 + [(START, Answer("starts", "", 10, None))], "on average"),
        ([RIGHT] * 9 + [(START, Answer("starts", "", 10.3, 50))], "weights"),
        ([(START, Answer("starts", "", 10, 50.6))], "median"),
        ([(REFUSAL, Answer("too_large"))] * 4 + [(REFUSAL, Answer("too_close"))], None),
        ([(REFUSAL, Answer("too_large"))] * 3 + [(REFUSAL, Answer("not_judged"))], "80%"),
        ([(REFUSAL, Answer("too_large"))] * 9 + [(REFUSAL, Answer("starts"))], "refusal passes"),
    ],
)
def test_each_aim_can_be_missed(pairs, words):
    assert [words in each for each in shortfalls(pairs)] == ([True] if words else [])


def test_a_refusal_for_another_cause_is_not_too_large():
    result = {"verdict": "refused", "diagnosis": {"cause": "invalid_config", "summary": "No."}}
    assert answer_in({"results": [result]}) == Answer("refused", "No.")
    assert answer_in({"error": "No such engine."}).verdict == "not_judged"


def test_nobody_chose_the_records_that_are_held_out():
    rows = []
    for name in ("held-out.tsv", "fitted.tsv"):
        with (TABLES / name).open(encoding="utf-8") as file:
            rows += csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    rows.sort(key=lambda row: hashlib.sha256((row["source"] + row["id"]).encode()).digest())
    thirds = (
        [row["id"] for row in rows if row["outcome"] == outcome][::3]
        for outcome in ("started", "refused_memory")
    )
    held_out = {record.id for record in read_records(TABLES / "held-out.tsv")}
    assert held_out == {name for third in thirds for name in third}


@pytest.mark.parametrize(
    ("outcome", "status", "cause", "summary", "expected"),
    [
        ("failed", "failed", "crash", "in libz", "right"),
        ("failed", "failed", "crash", "archreg check -- libz", "thin"),
        ("failed", "failed", "python_error", "in libz", "quoted"),
        ("failed", "failed", "killed", "in libz", "wrong cause"),
        ("failed", "not_ready", "stalled", "in libz", "wrong status"),
        ("never_ready", "succeeded", None, "", "false pass"),
        ("ready", "not_ready", "stalled", "", "false alarm"),
        ("ready", None, None, "", "refused"),
    ],
)
def test_a_log_is_right_only_by_status_cause_and_words(outcome, status, cause, summary, expected):
    label = {"outcome": outcome, "causes": "crash,preload", "must_say": "LIBZ"}
    report = {"status": status, "diagnosis": {"cause": cause, "summary": summary}}
    assert grade(label, report) == expected


def test_the_parts_of_the_logs_share_no_owner():
    parts = {(each["repository"].lower().split("/")[0], each["part"]) for each in read_index()}
    assert len(parts) == len(dict(parts)) >= 60


@pytest.mark.parametrize(
    ("fault", "answer", "result"),
    [
        ("", ("starts", "", "", "", "chat"), "passed"),
        ("", ("not_judged", "", "", "memory: unknown", "chat"), "passed"),
        ("", ("starts", "", "", "", "completions"), "wrong kind"),
        ("", ("starts", "", "", "", ""), "not judged"),
        ("", ("not_judged", "", "", "serving: unknown", "chat"), "not judged"),
        ("", ("refused", "invalid_config", "", "", ""), "false alarm"),
        ("", ("serves_wrongly", "invalid_template", "", "", "chat"), "false alarm"),
        ("tokenizer_mismatch", ("serves_wrongly", "tokenizer_mismatch", "", ""), "rightly flagged"),
        ("tokenizer_mismatch", ("starts", "", "", "", "chat"), "false pass"),
    ],
)
def test_a_tokenizer_passes_only_if_the_serving_stage_judged_it(fault, answer, result):
    assert tokenizers.grade({"serves": "chat", "fault": fault}, answers.Answer(*answer)) == result


def test_a_shallow_config_keeps_all_that_serving_depends_on():
    text = {"num_hidden_layers": 3, "layer_types": ["a", "b", "c"], "vocab_size": 9}
    config = {"text_config": text, "quantization_config": {"bits": 4}, "eos_token_id": [1, 2, 3]}
    assert tokenizers.shallow(config) == {
        "text_config": {"num_hidden_layers": 2, "layer_types": ["a", "b"], "vocab_size": 9},
        "eos_token_id": [1, 2, 3],
    }
