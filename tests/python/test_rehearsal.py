"""How the core rehearses, whatever the engine: skeletons, verdicts, launches and the cache."""

import json
import pickle
import random
import shutil
import socket
import subprocess
import sys
import zlib

import pytest
from harness import ARCHREG, SOURCE, eventually, without_cache
from model_files import POINTER, weights
from rose_models import TENSORS, check, model, rehearsal_of


def test_a_sound_model_has_its_stages_memory_and_capabilities(orchid):
    code, answer = check(orchid, model(orchid), "--", "--context", "2048")
    assert (code, answer["status"], answer["diagnosis"]) == (0, "supported", None)
    assert (answer["verdict"], answer["allowed"]) == ("starts", [])
    assert answer["results"][0]["capabilities"] == {"supports_lora": True}
    rehearsal = rehearsal_of(answer)
    assert list(rehearsal["stages"].values()) == ["passed"] * 4
    assert rehearsal["memory"] == {
        "weights_bytes": 1 << 20,
        "kv_bytes_per_token": 1 << 10,
        "kv_bytes": 2 << 20,
        "context_length": 2048,
    }
    assert not list((orchid.root / "tmp").iterdir())


def test_a_mismatch_is_told_as_its_story(orchid):
    code, answer = check(orchid, model(orchid, shapes=TENSORS | {"embed_tokens.weight": [300, 8]}))
    assert (code, answer["diagnosis"]["cause"]) == (3, "weights_mismatch")
    assert rehearsal_of(answer)["stages"]["weights"] == "failed"
    assert "vocabulary of 300" in answer["diagnosis"]["summary"]


def test_a_config_alone_can_be_refused_but_never_starts(orchid):
    config = orchid.root / model(orchid) / "config.json"
    for finished in (
        orchid.text("check", config),
        orchid.text("check", "-", stdin=config.read_text()),
    ):
        assert finished.returncode == 0 and "as far as a config can show" in finished.stdout
    answer = check(orchid, config)[1]
    assert answer["depth"] == "architecture" and "verdict" not in answer
    assert check(orchid, config, "--", "--ranks", "3")[1]["verdict"] == "refused"


def test_the_table_gives_cause_culprit_and_status(orchid):
    code, answer = check(orchid, model(orchid, activation="thorn"))
    diagnosis = answer["diagnosis"]
    assert (code, diagnosis["cause"], diagnosis["culprit"]) == (1, "unsupported_feature", "thorn")
    assert "orchid 1.0" in diagnosis["summary"]
    assert rehearsal_of(answer)["stages"]["build"] == "skipped"


def test_a_mistake_in_the_table_gets_its_line_and_key(orchid):
    orchid.write("adapters/orchid/errors.yaml", "- match: a\n  cause: crash\n- match: '('\n")
    code, answer = check(orchid, model(orchid, activation="thorn"))
    assert code == 2 and "errors.yaml:3: match" in answer["error"]


def test_an_argument_is_blamed_only_if_the_model_passes_without_it(orchid):
    arguments = ["--", "--context", "64", "--ranks", "3"]
    diagnosis = check(orchid, model(orchid), *arguments)[1]["diagnosis"]
    assert (diagnosis["cause"], diagnosis["culprit"]) == ("invalid_argument", "--ranks 3")
    assert diagnosis["proven"]
    extra = model(orchid, "extra", TENSORS | {"x": [1]})
    assert check(orchid, extra, *arguments[:3])[1]["diagnosis"]["cause"] == "weights_mismatch"


def test_a_secret_among_the_arguments_is_masked(orchid):
    words = ["check", model(orchid), "--json", "--", "--api-key", "thorny-secret", "--nosuch"]
    printed = orchid.run(ARCHREG, *words).stdout
    assert json.loads(printed)["diagnosis"]["culprit"] == "--nosuch"
    assert "thorny-secret" not in printed
    check(orchid, "rose", "--", "--api-key", "thorny-secret.1/2")
    assert not any(b"thorny" in path.read_bytes() for path in (orchid.root / "cache").iterdir())


def test_a_model_named_in_an_argument_is_judged_by_its_real_path(orchid):
    draft = model(orchid, "lr=1,2")
    orchid.write(f"{draft}/rose.safetensors", POINTER)
    answer = check(orchid, model(orchid), "--", "--draft", json.dumps({"model": draft}))[1]
    assert answer["diagnosis"]["cause"] == "incomplete_model"
    assert answer["diagnosis"]["culprit"] == str(orchid.root / draft / "rose.safetensors")
    assert "archreg-scratch" not in json.dumps(answer)


def test_a_drafts_tensors_are_not_held_against_the_model(orchid):
    draft = json.dumps({"model": model(orchid, "draft", {"mlp.weight": [16, 8]})})
    warning = check(orchid, model(orchid), "--", "--draft", draft)[1]["diagnosis"]
    assert warning["summary"].startswith("In the draft model")
    assert check(orchid, "draft", "--", "--draft", "{}")[1]["diagnosis"]["cause"] == "python_error"


def test_a_choice_is_not_taken_for_the_folder_of_that_name(orchid):
    assert check(orchid, model(orchid), "--", "--parser", "rose")[0] == 0


def test_a_file_that_the_engine_never_read_is_not_blamed(orchid):
    orchid.write(f"{model(orchid, has_bug=True)}/model.safetensors", POINTER)
    assert check(orchid, "rose")[1]["diagnosis"]["cause"] == "python_error"


def test_the_engine_picks_the_files(orchid):
    orchid.write(f"{model(orchid)}/model.safetensors", weights(TENSORS)[:-9])
    assert check(orchid, "rose")[1]["status"] == "supported"
    assert check(orchid, "rose", "--depth", "architecture")[1]["status"] == "failed"
    (orchid.root / "rose/model.safetensors").rename(orchid.root / "rose/rose.safetensors")
    assert "is truncated" in check(orchid, "rose")[1]["diagnosis"]["summary"]


def test_a_byte_order_mark_explains_the_engines_refusal(orchid):
    config = orchid.root / model(orchid) / "config.json"
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes())
    diagnosis = check(orchid, "rose")[1]["diagnosis"]
    assert diagnosis["cause"] == "invalid_config" and "byte-order mark" in diagnosis["summary"]


def test_a_limit_of_the_method_is_not_the_models_fault(orchid):
    code, answer = check(orchid, model(orchid, reads_lost_internals=True))
    assert (code, set(rehearsal_of(answer)["stages"].values())) == (3, {"not_judged"})
    assert "no_such_function" in rehearsal_of(answer)["reasons"]["config"]
    assert answer["verdict"] == "not_judged"


def test_a_crash_is_a_crash_in_its_stage(orchid):
    code, answer = check(orchid, model(orchid, crashes=True))
    assert (code, answer["diagnosis"]["cause"]) == (3, "crash")
    assert answer["diagnosis"]["evidence"]["stage"] == "config"


def test_a_rehearsal_that_breaks_outside_its_stages_is_no_pass(orchid):
    code, answer = check(orchid, model(orchid, "unlucky"))
    assert (code, answer["status"], answer["diagnosis"]["cause"]) == (3, "undetermined", "crash")


def test_a_model_that_writes_as_it_is_imported_is_not_failed_for_the_confinement(mini):
    mini.model("llama", f"open({str(mini.root / 'written')!r}, 'w').close()")
    mini.write("llama/config.json", '{"architectures": ["LlamaForCausalLM"]}')
    assert mini.json("check", "llama", "--allow", "not-judged")["status"] == "supported"


def test_memory_is_held_against_the_budget_the_device_or_the_host(orchid):
    large = model(orchid, bytes=30 << 30, is_gpu_build=True)
    code, answer = check(orchid, large, "--memory-budget", "16 GiB")
    assert (code, answer["diagnosis"]["cause"]) == (1, "too_large")
    assert answer["diagnosis"]["evidence"]["budget_bytes"] == 16 << 30
    assert check(orchid, large, "--device", "cuda:9.0:16GiB", "--", "--ranks", "2")[0] == 0
    assert check(orchid, large, "--device", "Tesla T4")[0] == 1
    code, answer = check(orchid, large, "--device", "NVIDIA A100-SXM4-80GB", "--strict")
    assert (code, rehearsal_of(answer)["device"]) == (0, "A100-80GB")
    long = check(orchid, model(orchid, "long"), "--memory-budget", "1.5MiB")[1]["diagnosis"]
    assert "a shorter context" in long["remedy"] and long["evidence"]["needed_bytes"] == 2 << 20
    code, answer = check(orchid, model(orchid, "huge", bytes=1 << 50))
    assert (code, answer["diagnosis"]["severity"]) == (0, "warning")


def test_what_needs_a_gpu_is_not_judged(orchid):
    answer = check(orchid, model(orchid, is_gpu_build=True, needs_device=True), "--device", "L4")[1]
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("undetermined", "no_device")
    assert rehearsal_of(answer)["stages"]["build"] == "not_judged"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rose", "--device", "A100"], "A100-40GB or A100-80GB"),
        (["rose", "--memory-budget", "80"], "with its unit"),
        (["rose", "--", "orchid", "serve"], "start with an option"),
        (["rose", "--depth", "architecture", "--", "--ranks", "2"], "judges no arguments"),
        (["--", "daisy", "serve", "rose"], "no adapter knows"),
        (["--", "orchid", "bench", "rose"], "only 'orchid serve'"),
        (["--", "orchid", "serve", "--ranks", "2"], "names no local model"),
        (["--", "orchid", "serve", "rose/config.json"], "the launch must name"),
        (["--", "orchid-chat", "serve", "rose", "--ranks", "2"], "only the arguments of orchid"),
    ],
)
def test_wrong_usage_is_named(orchid, words, message):
    model(orchid)
    code, answer = check(orchid, *words)
    assert code == 2 and message in answer["error"]


@pytest.mark.parametrize(
    "launch",
    [
        "orchid serve rose --ranks 3",
        "orchid serve --ranks 3 --model=rose",
        "orchid serve --ranks 3 rose",
        "HF_HUB_CACHE=hub orchid serve org/rose --revision abc --ranks 3",
        f"env A=1 {sys.executable} -u -m orchid.server --ranks 3 -m rose",
    ],
)
def test_a_launch_line_gives_engine_model_and_arguments(orchid, launch):
    model(orchid)
    model(orchid, "hub/models--org--rose/snapshots/abc")
    assert check(orchid, "--", *launch.split())[1]["diagnosis"]["culprit"] == "--ranks 3"


def seen_by_engine(box, *words):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        model(box, outside=str(box.root / "rose/written"), port=listener.getsockname()[1])
        rehearsal = rehearsal_of(check(box, *words)[1])
    return rehearsal, json.loads(rehearsal["reasons"]["tokenizer"])


def test_the_engine_sees_no_weights_code_or_pickles(orchid):
    orchid.write("rose/modeling.py", "print('own code')")
    orchid.write("rose/pytorch_model.bin", b"cos\nsystem\n(S'true'\ntR.")
    orchid.write("rose/w.model", pickle.dumps("a pickle by another name"))
    launch = ["--trust-remote-code", "--", "ORCHID_COLOUR=red", "orchid", "serve", "rose"]
    _, seen = seen_by_engine(orchid, *launch)
    assert seen["variable"] == "red" and "modeling.py" not in seen["files"]
    assert seen["files"]["rose.safetensors"] == seen["files"]["pytorch_model.bin"] == "00" * 8
    assert bytes.fromhex(seen["files"]["w.model"]) == b"\0\0\0\0PK\5\6"
    assert "modeling.py" in seen_by_engine(orchid, "rose", "--trust-remote-code")[1]["files"]
    orchid.environment["ARCHREG_TRUST_REMOTE_CODE"] = "1"
    assert "modeling.py" not in seen_by_engine(orchid, "rose")[1]["files"]


def test_the_engine_writes_only_to_scratch_and_connects_nowhere(orchid):
    rehearsal, seen = seen_by_engine(orchid, "rose")
    if "write files" in rehearsal.get("why_unconfined", ""):
        pytest.skip(rehearsal["why_unconfined"])
    attempts = ("outside", "skeleton", "connection", "lookup")
    assert {seen[name] for name in attempts} == {"PermissionError"}
    assert seen["scratch"] == "done"


def test_a_cached_rehearsal_is_the_one_that_a_fresh_run_would_give(orchid):
    template = orchid.write("chat.jinja", "fine")
    words = [model(orchid), "--", "--template", "chat.jinja"]

    def ask(*more):
        answer = check(orchid, *words, *more)[1]
        return answer["results"][0]["cache"]["hit"], answer["status"]

    assert [ask(), ask()] == [(False, "supported"), (True, "supported")]
    assert ask("--ranks", "3") == (False, "failed")
    orchid.environment["ORCHID_LEAVES"] = "5"
    assert ask() == (False, "supported")
    template.write_text("{% if")
    assert ask() == (False, "failed")
    template.write_text("fine")
    orchid.write("rose/rose.safetensors", weights(TENSORS | {"x": [1]}))
    assert ask() == (False, "failed")


def test_many_models_come_in_order_and_one_spoils_no_other(orchid):
    names = [
        model(orchid, "crashing", crashes=True),
        model(orchid),
        "absent",
        model(orchid, "new", activation="thorn"),
    ]
    code, document = check(orchid, *names)
    statuses = [answer.get("status") for answer in document["models"]]
    assert (code, statuses) == (3, ["failed", "supported", None, "unsupported"])
    alone = check(orchid, "rose", "--refresh")[1]
    assert without_cache(document["models"][1]) == without_cache(alone)


@pytest.mark.parametrize("seed", range(6))
def test_a_saved_skeleton_is_judged_as_its_model_is(orchid, seed):
    chance = random.Random(seed)
    shapes = dict(chance.sample(sorted((TENSORS | {"x": [9999, 99]}).items()), 3))
    whole = weights(shapes)
    orchid.write(f"{model(orchid)}/rose.safetensors", whole[: len(whole) - seed % 2])
    orchid.write("rose/modeling.py", "print('own code')")
    code, direct = check(orchid, "rose", "--save-skeleton", "saved")
    shutil.rmtree(orchid.root / "rose")
    saved = (orchid.root / "saved").read_bytes()
    assert len(saved) < 1000 and b"own code" not in zlib.decompress(saved.partition(b"\n")[2])
    again, archived = check(orchid, "saved")
    assert (again, rehearsal_of(archived)["stages"]) == (code, rehearsal_of(direct)["stages"])
    told = json.dumps((archived["diagnosis"] or {}).get("summary")).replace("/saved", "/rose")
    assert told == json.dumps((direct["diagnosis"] or {}).get("summary"))


def test_a_damaged_or_hostile_archive_is_refused(orchid):
    orchid.write(f"{model(orchid)}/aa/b.json", "{}")
    check(orchid, "rose", "--save-skeleton", "saved")
    line, _, body = (orchid.root / "saved").read_bytes().partition(b"\n")
    escaping = zlib.compress(zlib.decompress(body).replace(b"aa/b.json", b"../b.json"))
    for content in (body[:-5], escaping):
        orchid.write("saved", line + b"\n" + content)
        code, answer = check(orchid, "saved")
        assert code == 2 and "damaged skeleton" in answer["error"]


def test_the_scratch_folder_of_a_killed_check_goes_with_the_next(orchid):
    adapter = orchid.root / "adapters/orchid/adapter.py"
    source = adapter.read_text()
    adapter.write_text("import signal\nsignal.pause()\n")
    command = [ARCHREG, "check", model(orchid)]
    with subprocess.Popen(command, env=orchid.environment, cwd=orchid.root) as process:
        eventually(lambda: list(orchid.root.glob("tmp/*/work")))
        process.kill()
    adapter.write_text(source)
    assert check(orchid, "rose")[0] == 0
    assert not list((orchid.root / "tmp").iterdir())


def test_without_scratch_space_nothing_is_judged(orchid):
    orchid.environment["TMPDIR"] = "/proc"
    code, answer = check(orchid, model(orchid))
    assert (code, rehearsal_of(answer)["stages"]["build"]) == (3, "not_judged")
    assert "TMPDIR" in rehearsal_of(answer)["reasons"]["build"]


def test_an_unfinished_download_is_no_model_without_weights(orchid):
    model(orchid, "hub/models--org--rose/snapshots/abc", shapes=None)
    orchid.write("hub/models--org--rose/refs/main", "abc")
    orchid.environment["HF_HUB_CACHE"] = str(orchid.root / "hub")
    assert check(orchid, "org/rose")[1]["diagnosis"]["cause"] == "missing_file"
    orchid.write("hub/models--org--rose/blobs/123.incomplete")
    assert check(orchid, "org/rose")[1]["diagnosis"]["cause"] == "incomplete_model"


def test_a_stray_pipeline_index_does_not_hide_the_model(orchid):
    orchid.write(f"{model(orchid)}/model_index.json", '{"_class_name": "StableDiffusionPipeline"}')
    assert check(orchid, "rose")[0] == 0


def test_absent_code_is_named(orchid):
    model(orchid, architectures=["Own"], auto_map={"AutoModel": "modeling_own.Own"})
    answer = check(orchid, "rose", "--depth", "architecture")[1]
    assert "modeling_own.py" in answer["diagnosis"]["summary"]


@pytest.mark.parametrize("table", sorted(SOURCE.glob("plugins/*/errors.yaml")), ids=str)
def test_every_shipped_table_of_errors_can_be_read(orchid, table):
    shutil.copy(table, orchid.root / "adapters/orchid/errors.yaml")
    assert "error" not in check(orchid, model(orchid, activation="thorn"))[1]


def test_a_process_that_is_killed_before_it_rehearses_passes_nothing(orchid):
    adapter = orchid.root / "adapters/orchid/adapter.py"
    kill = "    before_import = classmethod(lambda *_: os.kill(os.getpid(), 9))\n"
    adapter.write_text(adapter.read_text() + kill)
    code, answer = check(orchid, model(orchid))
    assert (code, answer["status"], answer["diagnosis"]["cause"]) == (3, "undetermined", "killed")
