"""Launches of SGLang that fail late, each with the verdict that SGLang's source gives."""

import json
import subprocess

from harness import shared_cases
from vllm_folders import NOISE, STARTS, config_alone, write_tensors

WRONG_TEMPLATE = ("serves_wrongly", "invalid_template")
WRONG_TOKENS = ("serves_wrongly", "tokenizer_mismatch")
WRONG_ARGUMENT = ("serves_wrongly", "invalid_argument")
BAD_ARGUMENT = ("failed", "invalid_argument")

# Importing SGLang takes half a minute, and one `check` has one list of arguments. With this as its
# sitecustomize, each model brings its own, and its variables.
OWN_LAUNCHES = """
import argparse, json, os

parse = argparse.ArgumentParser.parse_args

def parse_with_launch(parser, words=None, *more):
    if words and words[0] == "--model-path" and os.path.exists(words[1] + "/launch.json"):
        with open(words[1] + "/launch.json") as file:
            arguments, variables = json.load(file)
        os.environ.update(variables)
        words = [*words, *arguments]
    return parse(parser, words, *more)

argparse.ArgumentParser.parse_args = parse_with_launch
"""

TEMPLATE = "{% for m in messages %}<s> {{ m.role }} {{ m.content }} </s> {% endfor %}"
WORDS = "Hi What is the capital of France Hello there It Paris Answer user assistant"
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def launch(path, *arguments, template=TEMPLATE, config=(), files=(), words=(), **variables):
    shared_cases().hub(path, config)
    tokens = ["<unk>", "<s>", "</s>", *WORDS.split()]
    vocabulary = {word: number for number, word in enumerate(tokens)} | dict(words)
    edit(
        path / "tokenizer.json",
        model={"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"},
    )
    if template is not None:
        edit(path / "tokenizer_config.json", chat_template=template)
    own = json.dumps([list(map(str, arguments)), variables])
    for name, text in {"launch.json": own, **dict(files)}.items():
        (path / name).write_text(text)
    return path


def adapter(path, modules, rank=8, stated=None, stem="base_model.model.model.layers.1", **config):
    """`modules` has the inputs and outputs of each."""
    config = {"peft_type": "LORA", "r": stated or rank, "lora_alpha": 16, **config}
    config |= {"target_modules": list(modules), "base_model_name_or_path": "garden/rose"}
    config_alone(path, "adapter_config.json", **config)
    shapes = {}
    for module, (inputs, outputs) in modules.items():
        shapes[f"{stem}.self_attn.{module}.lora_A.weight"] = (rank, inputs)
        shapes[f"{stem}.self_attn.{module}.lora_B.weight"] = (outputs, rank)
    write_tensors(path / "adapter_model.safetensors", shapes)
    return path


def certificate(folder, name):
    """The arguments for a certificate that has signed itself."""
    key, signed = folder / f"{name}.key", folder / f"{name}.pem"
    subject = ["-subj", "/CN=rose", "-addext", f"subjectAltName={name.replace('-', ':')}"]
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command = ["openssl", "req", "-x509", *kind, *subject, "-keyout", key, "-out", signed]
    subprocess.run(command, check=True, capture_output=True)
    return "--ssl-keyfile", key, "--ssl-certfile", signed


def template_cases(root):
    def file(name, text):
        (root / name).write_text(text)
        return "--chat-template", root / name

    conversation = {"name": "rose", "system": "", "user": "user", "assistant": "assistant"}
    conversation |= {"sep_style": "CHATML", "sep": " <s>", "stop_str": ["<s>"]}
    stopping = file("stopping.json", json.dumps(conversation))
    endless = file("endless.json", json.dumps(conversation | {"stop_str": []}))
    grown = {f"rose{number}": number for number in range(17, 262)}
    bad_default = {"generation_config.json": '{"do_sample": true, "repetition_penalty": 3.0}'}
    return {
        launch(root / "chat"): STARTS,
        launch(root / "completions", template=None): STARTS,
        launch(root / "embeddings", "--is-embedding", template="{% if"): STARTS,
        launch(root / "no-tokenizer", "--skip-tokenizer-init", template="{% if"): STARTS,
        launch(root / "syntax", template="\n{% if"): (*WRONG_TEMPLATE, "line 2"),
        launch(root / "loop", template=ENDLESS): ("failed", "invalid_template", "more than 5 s"),
        launch(root / "vicuna-7b", template="{% if"): STARTS,
        launch(root / "named", "--chat-template", "chatml", template="{% if"): STARTS,
        launch(root / "file", *file("a.jinja", "{{ 1 // 0 }}")): (*WRONG_TEMPLATE, "a.jinja"),
        launch(root / "text-file", *file("a.txt", TEMPLATE)): (
            "failed",
            "invalid_template",
            "format",
        ),
        launch(root / "stop-string", *stopping): STARTS,
        launch(root / "no-stop", template=TEMPLATE.replace("</s>", "<s>")): (
            *WRONG_TOKENS,
            "ends a turn with <s>",
        ),
        launch(root / "no-stop-string", *endless): (*WRONG_TOKENS, "endless.json"),
        launch(root / "past-embeddings", words=grown): (*WRONG_TOKENS, "rose260"),
        launch(root / "past-at-warm-up", words={"city": 400}): (
            "failed",
            "tokenizer_mismatch",
            "city",
        ),
        launch(root / "defaults", files=bad_default): (
            "serves_wrongly",
            "invalid_config",
            "repetition_penalty",
        ),
    }


def server_cases(root):
    own, foreign = certificate(root, "IP-127.0.0.1"), certificate(root, "DNS-rose.test")
    hooks = '[{"target_modules": ["*"], "hook_factory": "absent:make"}]'
    store = '{"backend_name": "a", "module_path": "absent", "class_name": "A"}'
    cache = ("--enable-hierarchical-cache", "--hicache-storage-backend")
    parsers = ("--tool-call-parser", "qwen", "--reasoning-parser", "qwen3")
    return {
        launch(
            root / "parsers", *parsers, "--enable-metrics", "--api-key", "a", "--dp-size", 2
        ): STARTS,
        launch(
            root / "workers",
            "--tokenizer-worker-num",
            2,
            "--log-requests",
            "--log-requests-target",
            root,
        ): STARTS,
        launch(root / "tools-alone", *parsers[:2], template=None): (
            *WRONG_TEMPLATE,
            "--tool-call-parser",
        ),
        launch(root / "tool-parser", "--tool-call-parser", "response_template"): (
            *WRONG_ARGUMENT,
            "response_template",
        ),
        launch(root / "reasoner", "--reasoning-parser", "response_template"): (
            *BAD_ARGUMENT,
            "response_template",
        ),
        launch(root / "encoder", "--tool-call-parser", "deepseekv4"): (*BAD_ARGUMENT, "vocabulary"),
        launch(root / "traced", "--enable-trace"): ("failed", "missing_module", "opentelemetry"),
        launch(root / "batched", "--enable-dynamic-batch-tokenizer"): STARTS,
        launch(root / "tls", *own, "--ssl-ca-certs", own[3]): STARTS,
        launch(root / "other-key", *own[:2], *foreign[2:]): (*BAD_ARGUMENT, "--ssl-certfile"),
        launch(root / "other-host", *foreign, "--ssl-ca-certs", foreign[3]): (
            *BAD_ARGUMENT,
            "127.0.0.1",
        ),
        launch(root / "short", "--context-length", 12): (*BAD_ARGUMENT, "--context-length"),
        launch(root / "keyed-workers", "--tokenizer-worker-num", 2, "--api-key", "a"): (
            *BAD_ARGUMENT,
            "API key",
        ),
        launch(root / "log-level", "--log-level", "warn"): (*BAD_ARGUMENT, "--log-level"),
        launch(root / "log-file", SGLANG_LOGGING_CONFIG_PATH="/absent"): (
            "failed",
            "environment",
            "LOGGING",
        ),
        launch(root / "hook", "--forward-hooks", hooks): (*BAD_ARGUMENT, "--forward-hooks"),
        launch(root / "sidecar", "--grpc-port", 5000, "--sidecar", "absent"): (
            *BAD_ARGUMENT,
            "--sidecar",
        ),
        launch(root / "file-store", *cache, "file"): STARTS,
        launch(
            root / "store", *cache, "dynamic", "--hicache-storage-backend-extra-config", store
        ): (*BAD_ARGUMENT, "absent"),
    }


def adapter_cases(root):
    shared_cases()  # It makes the writer of tensors importable.

    def case(name, modules, *arguments, **changes):
        folder = adapter(root / f"{name}.adapter", modules, **changes)
        return launch(root / name, "--lora-paths", f"a={folder}", *arguments)

    usual = {"q_proj": (64, 64), "v_proj": (64, 64)}
    wide = {"q_proj": (96, 96), "v_proj": (96, 96)}
    lacking = ("unsupported", "unsupported_feature")
    return {
        case("adapter", usual): STARTS,
        case("split", usual, "--tp-size", 2, "--pp-size", 2, "--max-total-tokens", 512): STARTS,
        case("compiled", usual, stem="base_model.model._orig_mod.model.layers.1"): STARTS,
        case("unmatched", usual, stem="transformer.h.1"): (*NOISE, "made for garden/rose"),
        case("rank", usual, "--max-lora-rank", 4): (*WRONG_ARGUMENT, "--max-lora-rank 4"),
        case("misstated", usual, stated=4): (*NOISE, "[8, 64]"),
        case("other-base", wide): (*NOISE, "[8, 96], where the model needs [8, 64]"),
        case("cropped", usual | {"v_proj": (64, 128)}): (*NOISE, "[320, 8]"),
        case("deeper", wide, stem="base_model.model.model.layers.5"): (
            "failed",
            "weights_mismatch",
            "layers.5",
        ),
        case("values-alone", {"v_proj": (64, 64)}): (*NOISE, "first request"),
        case("queries-alone", {"q_proj": (64, 64)}): (*lacking, "v_proj"),
        case("empty", {}, "--lora-target-modules", "o_proj"): (*NOISE, "lacks"),
        case("dora", usual, use_dora=True): (*lacking, "DoRA"),
        case("targets", usual, "--lora-target-modules", "o_proj"): (*BAD_ARGUMENT, "qkv_proj"),
        launch(root / "no-adapter", "--lora-paths", "/absent/a"): (
            "failed",
            "missing_file",
            "adapter_config",
        ),
    }


def pickle_cases(root):
    """Their files are still safetensors."""
    wrapped = shared_cases().hub(root / "wrapped", prefix="module.")
    sound = adapter(root / "sound.adapter", {"o_proj": (64, 64)})
    wide = adapter(root / "wide.adapter", {"o_proj": (96, 96)})
    return {
        launch(root / "pickled", "--lora-paths", sound): STARTS,
        launch(root / "pickled-wide", "--lora-paths", wide): (*NOISE, "[8, 96]"),
        wrapped: (*NOISE, "module."),
    }
