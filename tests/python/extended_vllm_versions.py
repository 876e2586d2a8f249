"""The CUDA builds of the vLLM versions that fleets run, each with an H100 described to it.

Each launch costs an import of vLLM, so it takes as many models as it can.
"""

import json

import pytest
from gpu_checkpoints import LAYOUTS, write_quantised
from harness import SOURCE, Sandbox, installed_engine, shared_cases
from vllm_folders import EXPERT, LAYER, NOISE, check, lora, mixtral, tensor_cases, verdict_of
from vllm_version_cases import EAGLE_MIXER, PROJECTOR, WIDE, eagle, llava, without_tensor

VERSIONS = ("0.10.2", "0.11.0", "0.13.0", "0.19.0", "0.29.0", "newest")
STAGES = ("config", "tokenizer", "build", "weights")
SOUND = ("sound", None, "")
MISMATCH = ("failed", "weights_mismatch")

# These refuse a checkpoint that lacks a whole layer. Later ones start, and serve noise.
MISS_NO_LAYER = {"0.10.2", "0.11.0", "0.13.0", "0.19.0"}
# In two of the layouts, these take a Qwen3-MoE's router to be quantised too, and refuse it.
QUANTISE_ROUTERS = {"0.10.2", "0.11.0"}


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def vllm(version, tmp_path_factory):
    """A version's tests share a cache, so that its gigabytes of libraries are hashed once."""
    box = Sandbox(tmp_path_factory.mktemp("vllm"))
    box.use_python(installed_engine(f"vllm-{version}"))
    box.environment |= {"ARCHREG_TIMEOUT": "600", "OMP_NUM_THREADS": "1"}
    box.options = [*box.options, "--device", "H100", "--experiment-budget", "0"]
    return box


def outcome_of(answer, words):
    """In the form of the cases. The memory stage has tests of its own."""
    stages = answer["results"][0].get("rehearsal", {}).get("stages", {})
    if all(stages.get(name) == "passed" for name in STAGES):
        return SOUND
    diagnosis = answer["diagnosis"]
    said = f"{diagnosis.get('culprit')} {diagnosis.get('summary')}"
    outcome = "serves_wrongly" if answer["verdict"] == "serves_wrongly" else answer["status"]
    return outcome, diagnosis["cause"], words if words and words in said else said


def assert_outcomes(vllm, cases, *arguments, options=()):
    """Gives the answers, by the name of each model."""
    document = check(vllm, *cases, *options, *(("--", *arguments) if arguments else ()))
    answers = dict(zip((model.name for model in cases), document.get("models", [document])))
    expected = {m.name: SOUND if each[0] == "supported" else each for m, each in cases.items()}
    assert {name: outcome_of(answers[name], expected[name][2]) for name in answers} == expected
    return answers


def wide(vllm):
    return shared_cases().hub(vllm.root / "wide", size=WIDE)


def test_folders_get_this_versions_verdict(vllm, version):
    root, control = vllm.root, SOURCE / "plugins/control.skeleton"
    cases = {
        case.path: verdict_of(case)
        for case in shared_cases().hub_cases(root)
        if case.engine == "vllm" and not case.arguments
    }
    if version in MISS_NO_LAYER:
        cases[root / "tensor-missing"] = (*MISMATCH, "down_proj")
        cases[root / "no-head"] = (*MISMATCH, "lm_head")
    cases |= tensor_cases(root)
    cases[root / "narrow-config"] = (
        *NOISE,
        "5 more are misshapen",
    )  # Versions differ in the first.
    if version == "newest":  # It has learnt to miss one of q, k and v.
        cases[root / "no-key"] = (*MISMATCH, f"{LAYER}.self_attn")
    cases[control] = cases[llava(root / "llava")] = SOUND
    cases[llava(root / "narrow-projector", {PROJECTOR: (256, 32)})] = (*MISMATCH, PROJECTOR)
    for layout in LAYOUTS:
        cases[write_quantised(shared_cases(), root / layout, layout, False)] = SOUND
        if version not in QUANTISE_ROUTERS or layout not in ("awq", "nvfp4"):
            cases[write_quantised(shared_cases(), root / f"{layout}-experts", layout, True)] = SOUND
    assert assert_outcomes(vllm, cases)[control.name]["verdict"] == "starts"


def test_a_tensor_that_is_quantised_at_load_is_no_noise_but_a_missing_one_is(vllm):
    cases = {
        wide(vllm): SOUND,
        mixtral(vllm.root / "experts"): SOUND,
        mixtral(vllm.root / "no-expert", {EXPERT: None}): (*NOISE, EXPERT),
    }
    for part in ("mlp.down_proj", "self_attn.k_proj"):
        cases[without_tensor(vllm.root / part, part)] = (*NOISE, f"{LAYER}.{part}.weight")
    assert_outcomes(vllm, cases, "--quantization", "fp8", "-tp", "2", "-pp", "2")


def test_each_adapter_must_fit_the_model(vllm):
    cases = {shared_cases().hub(vllm.root / "sound"): (*MISMATCH, "the adapter b")}
    fit, unfit = lora(vllm.root / "fit"), lora(vllm.root / "unfit", module="attn.c_attn")
    assert_outcomes(vllm, cases, "--enable-lora", "--lora-modules", f"a={fit}", f"b={unfit}")


@pytest.mark.parametrize(
    ("tensors", "outcome"),
    [({}, SOUND), ({EAGLE_MIXER: (256, 256)}, (*MISMATCH, "In the draft model"))],
    ids=["sound", "narrow"],
)
def test_a_draft_is_loaded(vllm, tensors, outcome):
    draft = eagle(vllm.root / "draft", tensors)
    speculation = {"method": "eagle", "model": str(draft), "num_speculative_tokens": 2}
    assert_outcomes(vllm, {wide(vllm): outcome}, "--speculative-config", json.dumps(speculation))


def test_experts_are_shared_among_as_many_replicas_as_there_are_gpus(vllm):
    experts, launch = mixtral(vllm.root / "experts"), ("-dp", "2", "--enable-expert-parallel")
    assert_outcomes(vllm, {experts: SOUND}, *launch, options=["--devices", "2"])
    refusal = ("failed", "invalid_argument", "--data-parallel-size")
    assert_outcomes(vllm, {experts: refusal}, *launch, options=["--devices", "1"])


def test_more_ranks_than_gpus_are_refused_with_a_size_that_starts(vllm):
    cases = {wide(vllm): ("failed", "invalid_argument", "--tensor-parallel-size 4")}
    answers = assert_outcomes(vllm, cases, "-tp", "4", options=["--devices", "2"])
    assert answers["wide"]["diagnosis"]["fix"]["arguments"] == ["-tp", "2"]


@pytest.mark.parametrize("version", VERSIONS[:1], indirect=True)
def test_the_v0_engine_is_not_judged(vllm):
    answer = check(vllm, wide(vllm), "--", "--preemption-mode", "swap")
    assert answer["verdict"] == "not_judged"
    assert "V0 engine" in answer["results"][0]["rehearsal"]["reasons"]["config"]
