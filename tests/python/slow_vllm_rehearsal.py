"""Rehearsals on real vLLM, in as few imports of it as cover the most."""

import pytest
from harness import shared_cases
from vllm_folders import (
    EXPERT,
    STARTS,
    assert_verdict,
    check,
    check_each,
    config_alone,
    lora,
    mixtral,
    rehearsal_of,
    vllm_sandbox,
)


@pytest.fixture
def real(tmp_path):
    return vllm_sandbox(tmp_path)


def test_each_stage_refuses_what_vllm_refuses(real):
    wanted = (
        "sharded",
        "vocabulary-grown",
        "saved-after-compile",
        "rope",
        "tokenizer-cut",
        "heads",
    )
    verdicts = {
        case.path: (case.status, case.cause, case.culprit)
        for case in shared_cases().hub_cases(real.root)
        if case.engine == "vllm" and case.path.name in wanted
    }
    verdicts[config_alone(real.root / "opt", model_type="opt")] = STARTS
    answers = check_each(real, list(verdicts))
    for folder, verdict in verdicts.items():
        assert_verdict(answers[folder.name], *verdict)

    sharded = rehearsal_of(answers["sharded"])
    assert set(sharded["stages"].values()) == {"passed"}
    # Two layers keep keys and values for two heads of 32 numbers, each of two bytes.
    assert sharded["memory"]["kv_bytes_per_token"] == 2 * 2 * 2 * 32 * 2
    assert rehearsal_of(answers["opt"])["stages"] == {
        "config": "passed",
        "tokenizer": "skipped",
        "build": "passed",
        "weights": "skipped",
    }


def test_a_size_that_does_not_divide_gets_those_that_do(real):
    sound = shared_cases().hub(real.root / "sound")
    answer = check(real, "--", "vllm", "serve", sound, "-tp", "3")
    assert_verdict(answer, "failed", "invalid_argument", "--tensor-parallel-size 3")
    assert "1 or 2" in answer["diagnosis"]["remedy"]


def test_a_parallel_launch_finds_an_expert_missing_from_its_last_stage(real):
    answer = check(real, mixtral(real.root / "model", {EXPERT: None}), "--", "-tp", "2", "-pp", "2")
    assert_verdict(answer, "supported", "weights_mismatch", EXPERT)


def test_an_adapter_for_another_model_is_refused_by_name(real):
    sound = shared_cases().hub(real.root / "sound")
    fit, unfit = lora(real.root / "fit"), lora(real.root / "unfit", module="attn.c_attn")
    answer = check(real, sound, "--", "--enable-lora", "--lora-modules", f"a={fit}", f"b={unfit}")
    assert_verdict(answer, "failed", "weights_mismatch", "c_attn")
    assert "the adapter b" in answer["diagnosis"]["summary"]
