"""The newest vLLM's CUDA build, to which a GPU is described. No test here needs a real one."""

import collections
import json

import pytest
from gpu_checkpoints import LAYOUTS, write_quantised
from harness import ARCHREG, SOURCE, Sandbox, installed_engine, on_load, shared_cases, shared_models
from test_gpus import NVML
from vllm_folders import assert_verdict, verdict_of

GIB = 1 << 30
# The real models come without weights and tokenizers.
BARE = ("--allow", "absent-files")
# Few of the real models fit one device, and that is not what these tests are about.
AMPLE = ("--memory-budget", "8192GiB")

MUST_BUILD = {
    "deepseek-r1",
    "deepseek-v3.2",
    "granite-4-8b-dense-hybrid",
    "kimi-k2-instruct",
    "kimi-k2.5",
    "llama-4-scout-17b-16e-instruct",
    "nemotron-h-56b-base-8k",
    "qwen3.5-27b",
    "qwen3.5-35b-a3b",
}


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    """The tests share a cache, so that the engine's gigabytes of libraries are hashed once."""
    box = Sandbox(tmp_path_factory.mktemp("cuda"))
    box.use_python(installed_engine("vllm-newest"))
    box.environment |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    return box


@pytest.fixture(scope="module")
def sound(cuda):
    return shared_cases().hub(cuda.root / "sound")


def check(box, *models, options=(), arguments=(), **variables):
    """Gives the result for each model, by the name of its folder."""
    launch = ("--", *arguments) if arguments else ()
    common = ("--json", "--timeout", "600", *box.options, *options)
    run = box.run(ARCHREG, "check", *models, *common, *launch, **variables)
    document = json.loads(run.stdout)
    answers = zip(models, document.get("models", [document]))
    return {model.name: answer["results"][0] for model, answer in answers if answer["results"]}


def verdict(result):
    return result["status"], (result.get("diagnosis") or {}).get("cause")


def test_without_a_gpu_an_h100_is_assumed_and_said_to_be(cuda, sound):
    result = check(cuda, sound)["sound"]
    assert verdict(result) == ("undetermined", "no_device")
    assert result["rehearsal"]["device"] == "H100"
    assert set(result["rehearsal"]["stages"].values()) == {"passed"}
    assert check(cuda, sound)["sound"]["cache"]["hit"]


def test_the_hosts_gpu_is_described_and_its_driver_never_loaded(cuda, sound):
    cuda.library("driver/libcuda.so.1", on_load("abort();"))
    driver = cuda.library("driver/libnvidia-ml.so.1", NVML).parent
    for visible, device, status in [
        ("1", "NVIDIA H100", "supported"),
        ("0", "Tesla T4", "unsupported"),
    ]:
        variables = {"LD_LIBRARY_PATH": driver, "CUDA_VISIBLE_DEVICES": visible}
        result = check(cuda, sound, arguments=["--dtype", "bfloat16"], **variables)["sound"]
        assert (result["rehearsal"]["device"], result["status"]) == (device, status)
        assert verdict(result)[1] != "no_device"


def test_a_t4_refuses_what_it_cannot_run(cuda, sound):
    models = (
        SOURCE / "plugins/control.skeleton",
        sound,
        shared_models() / "gpt-oss-20b",
        shared_models() / "deepseek-v3.2",
    )
    results = check(cuda, *models, options=["--device", "T4"])
    assert verdict(results["sound"]) == verdict(results["control.skeleton"]) == ("supported", None)
    for name, culprit in [("gpt-oss-20b", "mxfp4"), ("deepseek-v3.2", "attention")]:
        assert verdict(results[name]) == ("unsupported", "unsupported_feature")
        assert culprit in results[name]["diagnosis"]["culprit"]


def test_a_gpu_that_the_build_has_no_kernels_for_is_refused(cuda, sound):
    result = check(cuda, sound, options=["--device", "cuda:6.0:16GiB"])["sound"]
    assert verdict(result) == ("unsupported", "unsupported_feature")
    assert result["diagnosis"]["culprit"] == "sm_60"


def test_the_want_of_nvcc_is_not_a_refusal(cuda):
    model = shared_models() / "qwen3-30b-a3b-fp8"
    arguments = ["--moe-backend", "deep_gemm"]
    without_nvcc = {"CUDA_HOME": cuda.root / "absent"}
    result = check(cuda, model, options=BARE, arguments=arguments, **without_nvcc)[model.name]
    assert verdict(result) == ("undetermined", "no_device")
    assert result["rehearsal"]["stages"]["build"] == "not_judged"
    assert "nvcc" in result["rehearsal"]["reasons"]["build"]


def test_a_parallel_launch_has_as_many_devices_as_it_asks_for(cuda):
    model = shared_models() / "deepseek-r1"
    arguments = ["-tp", "8", "-pp", "2", "--max-model-len", "8192"]
    result = check(cuda, model, options=["--device", "H100", *BARE], arguments=arguments)[
        model.name
    ]
    assert result["verdict"] == "starts"
    memory = result["rehearsal"]["memory"]
    assert memory["devices"] == 16
    assert 671e9 / 16 < memory["weights_bytes"] < 48 * GIB  # A byte for each parameter, and more.


def test_sound_quantised_checkpoints_load(cuda):
    models = [
        write_quantised(shared_cases(), cuda.root / f"{layout}-{kind}", layout, kind == "experts")
        for layout in LAYOUTS
        for kind in ("dense", "experts")
    ]
    results = check(cuda, *models, options=["--device", "H100"])
    found = {
        name: (*verdict(r), r["rehearsal"]["stages"]["weights"]) for name, r in results.items()
    }
    assert found == {model.name: ("supported", None, "passed") for model in models}


def test_every_made_case_has_its_verdict(cuda):
    by_arguments = collections.defaultdict(list)
    for case in shared_cases().hub_cases(cuda.root / "cases"):
        if case.engine == "vllm":
            by_arguments[tuple(case.arguments)].append(case)
    for arguments, cases in by_arguments.items():
        models = [case.path for case in cases]
        results = check(cuda, *models, options=["--device", "H100"], arguments=arguments)
        for case in cases:
            assert_verdict(results[case.path.name], *verdict_of(case))


def test_most_real_configs_build_as_on_an_h100(cuda):
    models = sorted(config.parent for config in shared_models().glob("*/config.json"))
    results = {}
    for first in range(0, len(models), 30):  # The harness limits each command's time.
        results |= check(cuda, *models[first : first + 30], options=["--device", "H100", *AMPLE])
    built = set()
    for name, result in results.items():
        stages = result.get("rehearsal", {}).get("stages", {})
        print(name, *verdict(result), stages.get("config"), stages.get("build"), sep="\t")
        if stages.get("build") == "passed":
            built.add(name)
    assert built >= MUST_BUILD
    assert len(built) >= 55
