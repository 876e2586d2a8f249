"""Rehearsals on real vLLM, in as few imports of it as cover the most."""

import pytest
from harness import SOURCE, shared_cases
from vllm_folders import (
    ABSENT,
    EXPERT,
    NOISE,
    STARTS,
    assert_verdict,
    check,
    check_each,
    config_alone,
    lora,
    mixtral,
    rehearsal_of,
    verdict_of,
    vllm_sandbox,
)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The tests share a cache, and so the engine's digests and its control."""
    return vllm_sandbox(tmp_path_factory.mktemp("vllm"))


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
        case.path: verdict_of(case)
        for case in shared_cases().hub_cases(real.root)
        if case.engine == "vllm" and case.path.name in wanted
    }
    verdicts[config_alone(real.root / "opt", model_type="opt")] = ABSENT
    verdicts[SOURCE / "plugins/control.skeleton"] = STARTS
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
        "memory": "passed",
        "serving": "skipped",
    }


def test_a_size_that_does_not_divide_gets_one_that_does(real):
    sound = shared_cases().hub(real.root / "sound")
    answer = check(real, "--", "vllm", "serve", sound, "-tp", "3")
    assert_verdict(answer, "failed", "invalid_argument", "--tensor-parallel-size 3")
    assert answer["diagnosis"]["fix"]["arguments"] == ["-tp", "2"]


def test_an_old_launch_gets_one_fix_for_all_its_faults(real):
    model = shared_cases().hub(real.root / "of-an-old-launch")
    adapter = f"sql={lora(real.root / 'adapter', rank=24)}"
    words = ["--dtype", "bf16", "--task", "generate", "--enable-lora", "--lora-modules", adapter]
    diagnosis = check(real, model, "--", *words)["diagnosis"]
    words[1:4] = ["bfloat16", "--runner", "generate"]
    assert diagnosis["fix"]["arguments"] == [*words, "--max-lora-rank", "32"]
    assert len(diagnosis["other_faults"]) == 2
    assert diagnosis["fix"]["costs"] == ["Each adapter's slot takes the memory of rank 32."]


def test_a_parallel_launch_finds_an_expert_missing_from_its_last_stage(real):
    answer = check(real, mixtral(real.root / "model", {EXPERT: None}), "--", "-tp", "2", "-pp", "2")
    assert_verdict(answer, *NOISE, EXPERT)


def test_a_host_without_vllms_share_free_is_refused(real, monkeypatch):
    monkeypatch.delitem(real.environment, "VLLM_CPU_KVCACHE_SPACE")
    sound = shared_cases().hub(real.root / "on-a-busy-host")
    answer = check(real, sound, "--", "--gpu-memory-utilization", "0.999")
    assert_verdict(answer, "unsupported", "too_large", "free")
    assert answer["diagnosis"]["evidence"]["shortage"] == "host"
    assert "--kv-cache-memory-bytes" in answer["diagnosis"]["fix"]["arguments"]
