"""Rehearsals on vLLM's CPU build: every known case, real models, and memory against real starts."""

import json
import os

import lora_folders
import pickled_models
import pytest
from harness import installed_engine, shared_cases
from vllm_folders import (
    PARAMS,
    STARTS,
    assert_verdict,
    check,
    check_each,
    config_alone,
    config_cases,
    file_cases,
    lora,
    mixtral,
    rehearsal_of,
    tensor_cases,
    verdict_of,
    vllm_sandbox,
)

LLAMA = "LlamaForCausalLM"

# This notes the weights before the CPU's kernels take them away into layouts of their own.
REAL_START = """
    import json, sys
    from vllm import LLM
    from vllm.model_executor.model_loader import base_loader
    found, process = {}, base_loader.process_weights_after_loading
    def note_and_process(model, *rest):
        found["weights_bytes"] = sum(parameter.nbytes for parameter in model.parameters())
        process(model, *rest)
    base_loader.process_weights_after_loading = note_and_process
    room = 1 << 28
    engine = LLM(sys.argv[1], enforce_eager=True, kv_cache_memory_bytes=room).llm_engine
    found["context_length"] = engine.model_config.max_model_len
    scheduler = engine.engine_core.engine_core.scheduler
    tokens = scheduler.kv_cache_config.num_blocks * scheduler.block_size
    found["kv_bytes_per_token"] = room / tokens
    found["kv_bytes"] = found["kv_bytes_per_token"] * found["context_length"]
    json.dump(found, open("real.json", "w"))
    """

DOWNLOAD = """
    import sys, huggingface_hub
    print(huggingface_hub.snapshot_download(sys.argv[1], ignore_patterns=[
        "onnx/*", "openvino/*", "*.bin", "*.h5", "*.ot"]))
    """


@pytest.fixture
def real(tmp_path):
    return vllm_sandbox(tmp_path)


def distilgpt2():
    return next(installed_engine("small-model").glob("models--*distilgpt2/snapshots/*"))


def shared_folders(root):
    return {
        case.path: verdict_of(case)
        for case in shared_cases().hub_cases(root)
        if case.engine == "vllm" and not case.arguments
    }


@pytest.mark.parametrize("write", [shared_folders, tensor_cases, file_cases, config_cases])
def test_folders_get_vllms_verdict(real, write):
    verdicts = write(real.root)
    answers = check_each(real, list(verdicts))
    for folder, verdict in verdicts.items():
        print(folder.name)
        assert_verdict(answers[folder.name], *verdict)


def test_pickles_get_vllms_verdict_and_are_not_run(real):
    pickled_models.write_all(real)
    folders = [real.root / name for name in pickled_models.VERDICTS]
    answers = check_each(real, folders, "--memory-budget", "64GiB")
    for name, verdict in pickled_models.VERDICTS.items():
        print(name)
        assert_verdict(answers[name], *verdict)
    assert not pickled_models.was_run(real)


def test_refused_arguments_are_named(real):
    refused = [each for each in shared_cases().hub_cases(real.root) if each.arguments]
    assert refused
    for case in refused:
        answer = check(real, case.path, "--", *case.arguments)
        assert_verdict(answer, *verdict_of(case))


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ("--enable-lora --lora-modules a=fit", STARTS),
        (
            '--speculative-config {"model":"extra","num_speculative_tokens":2}',
            ("failed", "weights_mismatch", "In the draft model"),
        ),
        (
            "--enable-auto-tool-choice --tool-call-parser orchid",
            ("failed", "invalid_argument", "--tool-call-parser orchid"),
        ),
        ("--kv-cache-memory-bytes 100000", ("unsupported", "too_large", "KV cache")),
    ],
)
def test_launches_get_vllms_verdict(real, arguments, verdict, monkeypatch):
    if "--kv-cache-memory-bytes" in arguments:
        monkeypatch.delitem(real.environment, "VLLM_CPU_KVCACHE_SPACE")  # It overrides the flag.
    hub = shared_cases().hub
    hub(real.root / "extra", tensors={"v_head.weight": (1, 64)})
    lora(real.root / "fit")
    server = [real.python, "-m", "vllm.entrypoints.openai.api_server"]
    model = hub(real.root / "sound")
    assert_verdict(check(real, "--", *server, "--model", model, *arguments.split()), *verdict)


def test_an_adapter_for_another_model_is_refused_by_name(real):
    sound = shared_cases().hub(real.root / "sound")
    fit, unfit = lora(real.root / "fit"), lora(real.root / "unfit", module="attn.c_attn")
    answer = check(real, sound, "--", "--enable-lora", "--lora-modules", f"a={fit}", f"b={unfit}")
    assert_verdict(answer, "failed", "weights_mismatch", "c_attn")
    assert "the adapter b" in answer["diagnosis"]["summary"]


def check_adapters(box, model, folders, *arguments):
    modules = [f"{folder.name}={folder}" for folder in folders]
    return check(box, model, "--", *arguments, "--enable-lora", "--lora-modules", *modules)


@pytest.mark.parametrize("name", lora_folders.REFUSED)
def test_an_adapter_that_vllm_refuses_is_explained(real, name):
    shapes, config, verdict = lora_folders.REFUSED[name]
    folder = lora_folders.adapter(real.root / name, shapes, **config)
    answer = check_adapters(real, shared_cases().hub(real.root / "sound"), [folder])
    assert_verdict(answer, *verdict)
    if name == "rank":
        assert answer["diagnosis"]["remedy"] == "Add --max-lora-rank 64."


@pytest.mark.parametrize("arguments", ["", "-tp 2 -pp 2"])
def test_an_adapter_that_loads_must_apply_in_full(real, arguments):
    cases = lora_folders.loading_adapters(real.root)
    model = shared_cases().hub(real.root / "sound")
    answer = check_adapters(real, model, cases, *arguments.split())
    assert answer["verdict"] == "serves_wrongly"
    warnings = (each for each in rehearsal_of(answer)["warnings"] if "adapter" in each["summary"])
    told = dict(each["summary"].split(": ", 1) for each in warnings)
    wanted = {f"In the adapter {folder.name}": words for folder, words in cases.items() if words}
    assert told.keys() == wanted.keys()
    for part, words in wanted.items():
        assert words in told[part] and lora_folders.BASE in told[part]


def test_a_launch_that_does_without_weights_and_tokenizer_starts(real):
    absent = {"model.safetensors": None, "tokenizer.json": None}
    folder = shared_cases().hub(real.root / "bare", files=absent)
    answer = check(real, folder, "--", "--load-format", "dummy", "--skip-tokenizer-init")
    assert_verdict(answer, *STARTS)


def test_what_cannot_be_fetched_or_trusted_is_not_judged(real):
    plugin = real.write("parser.py", "raise SystemExit('it ran')")
    arguments = ["--tokenizer", "org/words", "--tool-parser-plugin", plugin, "--trust-remote-code"]
    answer = check(real, shared_cases().hub(real.root / "sound"), "--", *arguments)
    assert answer["verdict"] == "not_judged"
    assert rehearsal_of(answer)["stages"] == {
        "config": "not_judged",
        "tokenizer": "not_judged",
        "build": "passed",
        "weights": "passed",
        "memory": "passed",
        "serving": "not_judged",
    }


def test_real_models_pass_every_stage(real):
    script = real.write("download.py", DOWNLOAD)
    reach = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    fetched = real.run(real.python, script, "sentence-transformers/all-MiniLM-L6-v2", **reach)
    if fetched.returncode != 0:
        pytest.skip("needs the Hugging Face hub")
    for answer in check(real, distilgpt2(), fetched.stdout.strip())["models"]:
        assert_verdict(answer, *STARTS)
        assert set(rehearsal_of(answer)["stages"].values()) == {"passed"}


def test_memory_is_that_of_a_real_start(real, monkeypatch):
    script = real.write("start.py", REAL_START)
    folders = [distilgpt2(), mixtral(real.root / "experts")]
    answers = check(real, *folders)["models"]
    monkeypatch.delitem(real.environment, "VLLM_CPU_KVCACHE_SPACE")
    for folder, answer in zip(folders, answers):
        started = real.run(
            real.python,
            script,
            folder,
            VLLM_ENABLE_V1_MULTIPROCESSING="0",
            VLLM_CPU_OMP_THREADS_BIND="nobind",
            VLLM_HOST_IP="127.0.0.1",
            GLOO_SOCKET_IFNAME="lo",
            HF_HUB_OFFLINE="1",
        )
        assert started.returncode == 0, started.stderr
        measured = json.loads((real.root / "real.json").read_text())
        memory = rehearsal_of(answer)["memory"]
        assert {key: memory[key] for key in measured} == pytest.approx(measured, rel=0.05)


def test_a_mistral_config_is_taken_for_vllms_own_choice_of_class(real):
    audio = {"sampling_rate": 16000, "num_mel_bins": 128, "hop_length": 160, "window_size": 400}
    encoder = PARAMS | {"causal": True, "audio_encoding_args": audio, "max_source_positions": 1500}
    whisper = {"encoder_args": encoder, "downsample_args": {"downsample_factor": 4}}
    folder = config_alone(
        real.root / "voxtral", "params.json", **PARAMS, multimodal={"whisper_model_args": whisper}
    )
    assert check(real, folder)["architecture"] == "VoxtralRealtimeGeneration"


def test_names_are_answered_for_the_class_that_vllm_would_build(real):
    def named(name):
        return config_alone(real.root / name, architectures=[name])

    names = ["LlamaForSequenceClassification", "OPTModel", LLAMA, "T5ForConditionalGeneration"]
    folders = [*map(named, [*names, "ResNetForImageClassification", "DistilBertForMaskedLM"])]
    types = {"deepseek_vl_v2": "DeepseekVLV2ForCausalLM", "medusa": "MedusaModel"}
    folders += [config_alone(real.root / name, model_type=name) for name in types]
    answers = check(real, "--depth", "architecture", *folders)["models"]
    classifier, embedder, llama, *refused = (each["results"][0] for each in answers[:6])
    assert classifier["capabilities"]["score_type"] == "cross-encoder"
    assert embedder["capabilities"]["is_pooling_model"]
    assert llama["capabilities"]["supports_lora"] and not llama["capabilities"]["is_pooling_model"]
    assert {result["status"] for result in refused} == {"unsupported"}
    assert [each["results"][0]["resolved_as"] for each in answers[6:]] == list(types.values())
    assert real.json("query", names[3])["results"][0]["cache"]["hit"]


def test_a_fallback_that_its_default_config_cannot_try_is_left_to_check(real):
    name = "MinistralForCausalLM"  # Its default config has no head_dim.
    assert real.json("query", name)["status"] == "undetermined"
    assert real.json("query", "WhisperForCausalLM")["status"] == "unsupported"
    config = {"architectures": [name], "model_type": "ministral", "head_dim": 32}
    assert_verdict(check(real, shared_cases().hub(real.root / "model", config)), *STARTS)


def test_a_variable_that_breaks_the_import_is_not_answered_from_the_cache(real):
    assert real.json("query", LLAMA)["status"] == "supported"
    assert real.json("query", LLAMA)["results"][0]["cache"]["hit"]
    answer = real.json("query", LLAMA, VLLM_USE_MODELSCOPE="1", ARCHREG_EXPERIMENT_BUDGET="0")
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("undetermined", "missing_module")
