"""The serving stage and adapters on real builds of llama.cpp, beside real servers."""

import json
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from harness import SOURCE

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_cases import really_starts, running_server
from oracle.gguf_families import CHAT_TEMPLATE, MAKERS, WIDTH
from oracle.gguf_files import Tensor
from oracle.gguf_parts import lora_for

UNPARSABLE = CHAT_TEMPLATE.removesuffix("{% endif %}")
QUESTION = "How high is the tide today?"
CONTROL = 3


def chat_model(template=CHAT_TEMPLATE, end="<|im_end|>", family="qwen3"):
    model = MAKERS[family]()
    model.keys["tokenizer.chat_template"] = template
    model.keys["tokenizer.ggml.tokens"][2] = end
    return model


def in_a_request(code):
    """The server's own trials at its start ask nothing about the tide."""
    return "{% if 'tide' in messages[-1].content %}\n" + code + "{% endif %}" + CHAT_TEMPLATE


def real_status(build, path, *arguments):
    """That of a real server's answer to its first chat."""
    words = ["--model", str(path), "-t", "1", *arguments]
    with running_server(build.prefix, words, {}, build.box.root / "real.log") as server:
        assert not server.failure_to_start()
        body = {"messages": [{"role": "user", "content": QUESTION}], "max_tokens": 1}
        address = f"http://127.0.0.1:{server.port}/v1/chat/completions"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(address, json.dumps(body).encode(), timeout=60) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code


def assert_serves(result, service="chat"):
    assert result["verdict"] == "starts", result["diagnosis"]
    assert result["rehearsal"]["stages"]["serving"] == "passed"
    assert result["rehearsal"]["serving"]["serves"] == service


def assert_fault(result, verdict, cause, *mentions):
    diagnosis = result["diagnosis"] or {}
    assert (result["verdict"], diagnosis.get("cause")) == (verdict, cause), diagnosis
    for mention in mentions:
        assert mention in json.dumps(diagnosis)


def test_a_sound_model_serves_chat_from_its_own_template(build):
    path = build.write(chat_model())
    assert real_status(build, path) == 200
    for arguments in ([], ["--jinja"], ["--api-key", "k", "--api_prefix", "/llm"]):
        assert_serves(result := build.check(path, *arguments))
        assert result["rehearsal"]["serving"]["template"] == str(path)


@pytest.mark.parametrize("family", ["mamba", "gemma3", "jamba"])
def test_every_kind_of_cache_takes_a_request(build, family):
    assert_serves(build.check(build.write(chat_model(family=family)), "--jinja"))


def test_completion_and_embedding_models_are_no_fault(build):
    assert_serves(build.check(build.write(MAKERS["llama"]())), "completions")
    assert_serves(build.check(build.write(MAKERS["llama"]()), "--jinja"), "completions")
    assert_serves(build.check(build.write(MAKERS["bert"]())), "other")
    endless = build.write(chat_model(end="<|done|>"))
    assert_serves(build.check(endless, "--embeddings"), "other")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("{{ raise_exception('No tides') }}", "raises an error on a plain user message"),
        ("{{ messages | orchid }}", "fails on a plain user message"),
    ],
)
def test_a_template_that_fails_a_request_is_named_with_its_line(build, code, words):
    path = build.write(chat_model(in_a_request(code)))
    assert real_status(build, path, "--jinja") in (400, 500)
    result = build.check(path, "--jinja")
    assert_fault(result, "serves_wrongly", "invalid_template", words, "line 2", str(path))


def test_a_template_must_show_the_users_words(newer):
    path = newer.write(chat_model(CHAT_TEMPLATE.replace("in messages", "in messages[1:]")))
    assert_fault(newer.check(path), "serves_wrongly", "invalid_template", "user's words")
    # With Jinja, the name of a built-in template is taken for a template.
    result = newer.check(newer.write(chat_model()), "--chat-template", "llama3")
    assert_fault(result, "serves_wrongly", "invalid_template", "--chat-template")


def test_tools_are_tried_only_if_the_launch_asks(newer):
    code = (
        "{% if tools and tools[0].function.name == 'read_tide_gauge' %}{{ 1 | orchid }}{% endif %}"
    )
    path = newer.write(chat_model(code + CHAT_TEMPLATE))
    assert_serves(newer.check(path))
    assert_fault(newer.check(path, "--jinja"), "serves_wrongly", "invalid_template", "with tools")


def test_a_template_that_does_not_parse_stops_a_newer_server(newer):
    path = newer.write(chat_model(UNPARSABLE))
    assert not really_starts(newer.prefix, path, [])
    assert_fault(newer.check(path), "refused", "invalid_template", str(path))
    own = newer.box.write("own.jinja", CHAT_TEMPLATE)
    assert_serves(result := newer.check(path, "--chat-template-file", own))
    assert result["rehearsal"]["serving"]["template"] == str(own)
    own.write_text(UNPARSABLE)
    result = newer.check(path, "--chat-template-file", own)
    assert_fault(result, "refused", "invalid_template", "own.jinja")


SLOW_LOG = """
    #include <stdarg.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int fprintf(FILE* file, const char* format, ...) {
      if (file == stderr && syscall(SYS_gettid) != getpid()) usleep(5000);
      va_list values;
      va_start(values, format);
      return vfprintf(file, format, values);
    }"""


def test_a_log_that_is_slow_to_be_written_is_whole_at_the_servers_exit(newer):
    arguments = ["--chat-template-file", newer.box.write("own.jinja", UNPARSABLE)]
    preload = newer.box.library("libslow.so", SLOW_LOG)
    result = newer.check(newer.write(chat_model()), *arguments, LD_PRELOAD=preload)
    assert_fault(result, "refused", "invalid_template")
    message = result["diagnosis"]["evidence"]["message"]
    logged, _, written = message.partition("\nerror: the supplied chat template is not supported")
    assert logged.startswith("common_chat_templates_init: error") and "verify_template" in logged
    assert written.strip() == f": {UNPARSABLE}".strip()


def test_a_log_that_is_slow_to_be_written_still_tells_of_a_fallback(older):
    path = older.write(chat_model(UNPARSABLE.replace("im_end", "done"), end="<|done|>"))
    result = older.check(path, LD_PRELOAD=older.box.library("libslow.so", SLOW_LOG))
    assert_fault(result, "serves_wrongly", "invalid_template", "ChatML", "line 3")


def test_an_older_server_falls_back_to_chatml_which_must_fit(older):
    assert_serves(result := older.check(older.write(chat_model(UNPARSABLE))))
    assert "ChatML" in result["rehearsal"]["serving"]["template"]
    path = older.write(chat_model(UNPARSABLE.replace("im_end", "done"), end="<|done|>"))
    assert real_status(older, path) == 200
    assert_fault(older.check(path), "serves_wrongly", "invalid_template", "ChatML", "line 3")


@pytest.mark.parametrize(
    ("end", "eos", "mention"), [("<|done|>", 0, "(id 2)"), ("<|im_end|>", 2, "no token")]
)
def test_a_turn_must_end_with_a_token_that_stops(build, end, eos, mention):
    model = chat_model(CHAT_TEMPLATE.replace("<|im_end|>", "<|done|>"), end)
    model.keys["tokenizer.ggml.eos_token_id"] = eos
    path = build.write(model)
    result = build.check(path, "--jinja")
    assert_fault(result, "serves_wrongly", "tokenizer_mismatch", "<|done|>", mention)
    assert_serves(build.check(path, "--jinja", "--reverse-prompt", "<|done|>"))


def test_the_next_turn_may_begin_with_the_stop(newer):
    template = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|im_start|>{% endfor %}"
    assert_serves(newer.check(newer.write(chat_model(template, end="<|user|>"))))


def test_the_end_of_a_harmony_message_is_no_fault(newer):
    """Nor is the next prompt's marker, which some templates always add."""
    template = CHAT_TEMPLATE.replace("<|im_end|>", "<|end|>").replace(
        "add_generation_prompt", "true"
    )
    model = chat_model(template, end="<|return|>")
    model.keys["tokenizer.ggml.tokens"][-2:] = ["<|end|>", "<|call|>"]
    model.keys["tokenizer.ggml.token_type"][-2:] = [CONTROL] * 2
    assert_serves(newer.check(newer.write(model)))


def test_a_token_without_an_embedding_is_refused_with_the_weights(build):
    model = chat_model()
    model.keys["tokenizer.ggml.tokens"].append("<think>")
    model.keys["tokenizer.ggml.token_type"].append(CONTROL)
    assert_fault(build.check(build.write(model)), "refused", "weights_mismatch", "token_embd")


RECURSION = "{% macro again(n) %}{{ again(n) }}{% endmacro %}{{ again(1) }}"
DOUBLING = (
    "{% set kept = namespace(text='x' * 1000) %}"
    "{% for i in range(40) %}{% set kept.text = kept.text ~ kept.text %}{% endfor %}"
)
LOOPS = "{% set steps = range(9999) %}" + "{% for i in steps %}" * 3 + "{% endfor %}" * 3


@pytest.mark.parametrize(
    ("template", "verdict", "mention"),
    [
        (RECURSION, "refused", "recursion"),
        (in_a_request(RECURSION), "serves_wrongly", "recursion"),
        (DOUBLING, "refused", "1 GiB"),
        (in_a_request(LOOPS), "serves_wrongly", "5 s"),
    ],
    ids=["recursion at the start", "recursion", "memory at the start", "time"],
)
def test_a_template_is_bounded(newer, template, verdict, mention):
    result = newer.check(newer.write(chat_model(template)))
    assert_fault(result, verdict, "invalid_template", "does not finish", mention)


def test_a_template_is_bounded_while_the_arguments_are_parsed(build):
    result = build.check(build.write(chat_model()), "--jinja", "--chat-template", RECURSION)
    assert_fault(result, "refused", "invalid_template", "--chat-template")


def test_an_option_that_fails_every_request_is_named(build):
    path = build.write(chat_model("x" * 300 + CHAT_TEMPLATE))
    arguments = ["--jinja", "-c", "256", "-np", "1", "--no-context-shift"]
    assert real_status(build, path, *arguments) == 400
    assert_fault(build.check(path, *arguments), "serves_wrongly", "invalid_argument", "context")


def make_certificate(box, name):
    certificate, key = box.root / f"{name}.crt", box.root / f"{name}.key"
    command = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=localhost", "-newkey", "ed25519"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_certificate_must_be_there_and_fit_its_key(newer):
    (certificate, key), (_, other_key) = (make_certificate(newer.box, name) for name in "ab")
    path = newer.write(chat_model())
    arguments = ["--ssl-cert-file", str(certificate), "--ssl-key-file", str(key)]
    assert_serves(newer.check(path, *arguments))
    other_key.replace(key)
    assert not really_starts(newer.prefix, path, arguments)
    assert_fault(newer.check(path, *arguments), "refused", "invalid_argument", "a.key")
    certificate.unlink()
    assert_fault(newer.check(path, *arguments), "refused", "missing_file", "a.crt")


def test_an_older_server_lacks_tls_and_needs_its_folder(older):
    path, folder = older.write(chat_model()), older.box.root / "pages"
    result = older.check(path, "--ssl-cert-file", "a.crt", "--ssl-key-file", "a.key")
    assert_fault(result, "refused", "invalid_argument", "without TLS")
    assert not really_starts(older.prefix, path, ["--path", str(folder)])
    assert_fault(older.check(path, "--path", folder), "refused", "missing_file", "pages")
    folder.mkdir()
    assert_serves(older.check(path, "--path", folder))


def test_a_library_alone_judges_the_end_of_a_turn(alone):
    assert_serves(alone.check(alone.write(MAKERS["llama"]())), "completions")
    for template in (CHAT_TEMPLATE, "{{ a template that it does not know }}"):
        assert alone.check(alone.write(chat_model(template)))["verdict"] == "starts"
    result = alone.check(alone.write(chat_model(end="<|done|>")))
    assert_fault(result, "serves_wrongly", "tokenizer_mismatch", "<|im_end|>")


def adapter_for(target, shape=None, model=None):
    model = model or MAKERS["llama"]()
    adapter = lora_for(model, Tensor(target, shape or model.tensor(target).shape))
    adapter.keys["general.base_model.0.repo_url"] = "https://huggingface.co/acme/orchid-7b"
    return adapter


@pytest.mark.parametrize(
    ("adapter", "mentions"),
    [
        (adapter_for("blk.0.attn_q.weight", (512, 384)), ["[512, 384]", "[256, 256]"]),
        (adapter_for("blk.7.attn_q.weight", (WIDTH, WIDTH)), ["blk.7.attn_q.weight"]),
        (adapter_for("blk.0.attn_q.weight", model=MAKERS["qwen3"]()), ["llama", "qwen3"]),
    ],
    ids=["shapes", "layers", "architecture"],
)
def test_an_adapter_for_another_base_is_refused_with_that_base(build, adapter, mentions):
    path = build.write(MAKERS["llama"]())
    arguments = ["--lora", str(build.write(adapter, "tuned.gguf"))]
    assert not really_starts(build.prefix, path, arguments)
    result = build.check(path, *arguments)
    assert_fault(result, "refused", "weights_mismatch", "tuned.gguf", "acme/orchid-7b", *mentions)


def test_an_adapter_that_loads_and_is_applied_to_nothing_serves_wrongly(build):
    path, norm = build.write(MAKERS["llama"]()), Tensor("blk.0.attn_norm.weight", (WIDTH,))
    sound, only_norm = (adapter_for("blk.0.attn_q.weight") for _ in range(2))
    sound.tensors.append(norm)
    only_norm.tensors = [norm]
    sound_path = build.write(sound, "sound.gguf")
    scaled = [f"{sound_path}:0.5"] if build.number == 9222 else [sound_path, "0.5"]
    assert build.check(path, "--lora-scaled", *scaled)["verdict"] == "starts"
    assert (
        build.check(path, "--lora", sound_path, "--lora-init-without-apply")["verdict"] == "starts"
    )
    for adapter in (only_norm, adapter_for(norm.name, (WIDTH, 1))):
        arguments = ["--lora", str(build.write(adapter, "idle.gguf"))]
        assert really_starts(build.prefix, path, arguments)
        result = build.check(path, *arguments)
        assert_fault(result, "serves_wrongly", "weights_mismatch", "idle.gguf", "attn_norm")
