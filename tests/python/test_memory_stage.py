"""The memory stage and the count of devices, on real processes with the adapter in thrift.py."""

import json
import shutil
from pathlib import Path

import pytest
from harness import ARCHREG, SOURCE, eventually
from model_files import gguf
from rose_models import HEADLESS, check, importer_of, model, rehearsal_of

GIB = 1 << 30
SMALL = ["--device", "cuda:8.9:20GiB"]  # 18 GiB of it are usable.
STAGES = "stages: [config, tokenizer, build, weights, memory]\n"


def add_to(box, name, text):
    with (box.root / "adapters/orchid" / name).open("a") as file:
        file.write(text)


@pytest.fixture
def unlisted(orchid):
    """A CPU build whose manifest lists no memory stage."""
    folder = orchid.root / "adapters/orchid"
    (folder / "adapter.py").rename(folder / "orchid.py")
    shutil.copy(Path(__file__).with_name("thrift.py"), folder / "adapter.py")
    orchid.environment["CUDA_VISIBLE_DEVICES"] = ""
    return orchid


@pytest.fixture
def cpu(unlisted):
    add_to(unlisted, "engine.yaml", STAGES)
    return unlisted


@pytest.fixture
def gpu(cpu):
    cpu.write("adapters/orchid/gpu")
    return cpu


def memory_state(answer):
    return rehearsal_of(answer)["stages"].get("memory")


def test_a_launch_that_fits_has_every_figure_also_from_the_cache(gpu):
    code, answer = check(gpu, model(gpu, bytes=10 * GIB), *SMALL)
    assert (code, memory_state(answer)) == (0, "passed")
    assert rehearsal_of(answer)["memory"] == {
        "weights_bytes": 10 * GIB,
        "kv_bytes_per_token": 1 << 20,
        "kv_bytes": GIB,
        "context_length": 1024,
        "devices": 1,
        "device_bytes": 20 * GIB,
        "usable_bytes": 18 * GIB,
        "activation_bytes": GIB,
        "runtime_bytes": GIB,
        "kv_available_bytes": 6 * GIB,
        "kv_tokens": 6144,
        "max_context_length": 6144,
        "error_bytes": GIB // 2,
    }
    again = check(gpu, "rose", *SMALL)[1]
    assert again["results"][0]["cache"]["hit"] and rehearsal_of(again) == rehearsal_of(answer)


def test_a_shortage_is_worded_from_the_figures(gpu):
    code, answer = check(gpu, model(gpu, bytes=10 * GIB), *SMALL, "--", "--context", "8192")
    found = answer["diagnosis"]
    assert (code, found["cause"], memory_state(answer)) == (1, "too_large", "failed")
    assert found["summary"].startswith("One request of 8,192 tokens needs 8.0 GiB of KV cache")
    assert found["remedy"] == "Use a shorter context, or use more or larger devices."
    evidence = found["evidence"]
    assert (evidence["needed_bytes"], evidence["budget_bytes"]) == (20 * GIB, 18 * GIB)
    assert evidence["shortage"] == "sequence" and "the cache is too small" in evidence["exception"]


def test_the_text_names_the_devices_and_draws_the_bar(gpu):
    words = ["check", model(gpu, bytes=20 * GIB), "--device", "L4"]
    headline, stages, bar, cache = gpu.run(
        ARCHREG, *words, "--", "--ranks", "2"
    ).stdout.splitlines()
    assert headline == "rose on orchid 1.0, two L4s: will start" and stages.endswith("memory ok")
    assert " ".join(bar.split()) == (
        "[ weights 10.0 | batch 1.0 | runtime 1.0 | KV 7.8 ] of 19.8 GiB usable"
    )
    assert cache.endswith("holds 8,033 tokens; one request of 1,024 tokens takes 1.0 GiB")
    refused = gpu.text(*words).stdout
    assert "one L4: will not start" in refused and "2.2 GiB over the 19.8 usable" in refused


@pytest.mark.parametrize(
    ("outcome", "fits"),
    [
        ('r->end_stage("memory", "passed", NULL); return 0;', True),
        ('r->set_fact("shortage", "weights"); return r->refuse("no");', False),
        ("r->too_close(2, 1, 3); return 0;", None),
    ],
)
def test_whether_a_file_fits_follows_the_stage(box, outcome, fits):
    code = f"""#include <archreg/plugin.h>
    static int describe(const archreg_host* host) {{
      host->add_architecture("llama");
      host->add_format("gguf");
      return 0;
    }}
    static int rehearse(const archreg_rehearsal* r) {{ r->begin_stage("memory"); {outcome} }}
    ARCHREG_REHEARSING_PLUGIN(describe, rehearse)"""
    plugin = box.library("libfit.so", code, f"-I{SOURCE}/plugins/include")
    box.write("m.gguf", gguf({"general.architecture": "llama"}))
    answer = box.json("check", "m.gguf", "--plugin-file", plugin, "--memory-budget", "8B")
    assert answer["fits"] is fits


def test_a_negative_room_survives_the_cache(gpu):
    model(gpu, bytes=30 * GIB)
    for is_hit in (False, True):
        answer = check(gpu, "rose", *SMALL)[1]
        assert answer["results"][0]["cache"]["hit"] == is_hit
        assert answer["diagnosis"]["evidence"]["shortage"] == "weights"
        assert rehearsal_of(answer)["memory"]["kv_available_bytes"] == -14 * GIB


def test_a_launch_within_the_error_is_not_judged(gpu):
    words = [model(gpu, bytes=10 * GIB), *SMALL, "--", "--context", "6400"]
    for variables in ({}, {"UNRELATED": "1"}):
        code, answer = check(gpu, *words, **variables)
        assert answer["results"][0]["cache"]["hit"] == bool(variables)
        assert (code, answer["verdict"], memory_state(answer)) == (3, "not_judged", "not_judged")
        assert "too close to call: it needs 6.3 GiB and has 6.0" in answer["diagnosis"]["summary"]
        assert answer["diagnosis"]["remedy"].startswith("Leave more room")
    assert check(gpu, "--allow", "not-judged", *words)[0] == 0


def test_a_gpu_that_was_assumed_refuses_nothing_unless_there_is_a_budget(gpu):
    code, answer = check(gpu, model(gpu, bytes=100 * GIB))
    assert (code, answer["verdict"], answer["diagnosis"]["cause"]) == (3, "not_judged", "no_device")
    assert memory_state(answer) == "not_judged"
    assert [each["cause"] for each in rehearsal_of(answer)["warnings"]].count("too_large") == 1
    code, answer = check(gpu, "rose", "--memory-budget", "20GiB")
    assert (code, rehearsal_of(answer)["memory"]["device_bytes"]) == (1, 20 * GIB)
    assert check(gpu, "rose", "--device", "L4", "--memory-budget", "200GiB")[0] == 0


@pytest.mark.parametrize(
    ("words", "visible", "starts"),
    [
        ([], "", True),
        ([], "-1", True),
        (["--devices", "2"], "", False),
        (["--devices", "4"], "", True),
        ([], "0", False),
        (["--devices", "8"], "0,1,-1,2,3", False),
        (["--devices", "8"], "3, 2,GPU-aa,0", True),
    ],
)
def test_the_engine_is_told_how_many_gpus_there_are(gpu, words, visible, starts):
    launch = [model(gpu), *SMALL, *words, "--", "--ranks", "4"]
    answer = check(gpu, *launch, CUDA_VISIBLE_DEVICES=visible)[1]
    assert answer["verdict"] == ("starts" if starts else "refused")


def test_the_count_and_the_budget_are_part_of_the_question(gpu):
    def verdict(*words, **variables):
        return check(gpu, "rose", *SMALL, *words, "--", "--ranks", "2", **variables)[1]["verdict"]

    model(gpu, bytes=10 * GIB)
    assert verdict() == "starts"
    assert verdict("--devices", "1") == "refused"
    assert verdict(CUDA_VISIBLE_DEVICES="0") == "refused"
    assert verdict("--memory-budget", "4GiB") == "refused"


@pytest.mark.parametrize("count", ["0", "-1", "two", "1.5", "", "99999999999"])
def test_a_count_that_is_none_is_refused(orchid, count):
    finished = orchid.text("check", model(orchid), "--devices", count)
    assert finished.returncode == 2 and "--devices" in finished.stderr


def test_a_listed_stage_must_be_reported_and_an_unlisted_one_may_be(unlisted):
    limit = "from archreg_worker.rehearsal import NotJudgedError\nraise NotJudgedError('a limit')"
    silent, telling = model(unlisted, "a", script=""), model(unlisted, "b", script="pass")
    limited = model(unlisted, "c", between=limit)

    def states():
        return [memory_state(check(unlisted, each)[1]) for each in (silent, telling, limited)]

    assert states() == [None, "passed", None]
    add_to(unlisted, "engine.yaml", STAGES)
    assert states() == ["not_judged", "passed", "not_judged"]
    rehearsal = rehearsal_of(check(unlisted, limited)[1])
    assert (rehearsal["stages"]["weights"], rehearsal["reasons"]["memory"]) == ("passed", "a limit")


@pytest.mark.parametrize(
    ("stages", "message"),
    [("[config, memory]", "tokenizer is needed"), (STAGES[8:-2] + ", speed]", "not 'speed'")],
)
def test_a_manifest_lists_only_real_stages(orchid, stages, message):
    add_to(orchid, "engine.yaml", f"stages: {stages}\n")
    finished = orchid.text("check", model(orchid))
    assert finished.returncode == 2 and message in finished.stderr


def test_the_core_adds_no_arithmetic_to_a_memory_stage(cpu):
    code, answer = check(cpu, model(cpu, bytes=GIB, script="pass"), "--memory-budget", "1MiB")
    assert code == 0 and "kv_bytes" not in rehearsal_of(answer)["memory"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("rehearsal.note('shortage', 'batch'); 1 / 0", "too_large"),
        (
            "rehearsal.note('shortage', 'batch'); rehearsal.note('shortage', ''); 1 / 0",
            "python_error",
        ),
        ("rehearsal.note('shortage', 'batch'); import os; os.abort()", "crash"),
    ],
)
def test_only_a_noted_refusal_is_too_large(cpu, script, cause):
    found = check(cpu, model(cpu, script=script))[1]["diagnosis"]
    assert found["cause"] == cause
    assert (cause == "too_large") == found["remedy"].endswith("more or larger devices.")


def test_the_table_of_errors_may_name_a_shortage(gpu):
    add_to(gpu, "errors.yaml", "- {match: ranks need more, stage: memory, cause: too_large}\n")
    found = check(gpu, model(gpu), *SMALL, "--devices", "1", "--", "--ranks", "2")[1]["diagnosis"]
    assert (found["cause"], found["evidence"]["budget_bytes"]) == ("too_large", 20 * GIB)
    assert "2 ranks need more" in found["summary"] and "larger devices" in found["remedy"]


def test_a_control_with_no_room_still_vouches_for_the_other_stages(gpu):
    check(gpu, model(gpu), "--save-skeleton", "adapters/orchid/sound.skeleton")
    add_to(gpu, "engine.yaml", "control: sound.skeleton\n")
    tiny = ["--device", "cuda:8.9:1GiB"]
    assert check(gpu, "rose", *tiny)[1]["diagnosis"]["cause"] == "too_large"
    assert check(gpu, model(gpu, "odd", has_bug=True), *tiny)[1]["verdict"] == "refused"


def test_missing_weights_are_still_told_when_there_is_no_room(gpu):
    answer = check(gpu, model(gpu, shapes=HEADLESS, bytes=30 * GIB), *SMALL)[1]
    assert answer["diagnosis"]["cause"] == "too_large"
    assert rehearsal_of(answer)["stages"]["weights"] == "warned"


def test_main_memory_is_held_against_the_budget_or_what_is_free(cpu):
    huge = model(cpu, script=f"rehearsal.report_memory(host_free_bytes={1 << 50})")
    for is_hit in (False, True):
        code, answer = check(cpu, huge)
        assert (code, answer["results"][0]["cache"]["hit"]) == (1, is_hit)
        assert memory_state(answer) == "failed"
        assert answer["diagnosis"]["evidence"]["shortage"] == "host"
    assert check(cpu, huge, "--memory-budget", "1024TiB")[0] == 0
    assert "the budget is 1.0 GiB" in cpu.text("check", huge, "--memory-budget", "1GiB").stdout
    told = "rehearsal.report_memory(host_free_bytes=1024, device_bytes=rehearsal.memory_budget)"
    assert check(cpu, model(cpu, "small", script=told))[0] == 0
    answer = check(cpu, "small", "--memory-budget", "1GiB")[1]
    assert rehearsal_of(answer)["memory"]["device_bytes"] == GIB


def test_a_warm_engine_answers_only_for_the_machine_that_it_was_told_of(gpu):
    def ask(name, *words):
        launch = [model(gpu, name, bytes=10 * GIB, tells_importer=True), "--", "--ranks", "2"]
        answer = check(gpu, "--server", daemon.server, *words, *launch)[1]
        return answer["verdict"], importer_of(answer)

    with gpu.daemon("--keep-warm") as daemon:
        eventually(daemon.is_ready)
        first = ask("a", *SMALL, "--devices", "2")
        assert first[0] == "starts" and ask("b", *SMALL, "--devices", "2") == first
        assert ask("c", *SMALL, "--devices", "1")[0] == "refused"
        assert ask("d", *SMALL)[0] == "starts"
        assert ask("e", *SMALL, "--memory-budget", "4GiB")[0] == "refused"
        reply = daemon.control("/v1/check?depth=load&devices=0", b"{}")
        assert reply.status == 400 and b"devices: expected a number" in reply.body


def test_readiness_is_judged_for_the_daemons_devices(gpu):
    required = ["--require-model", f"{model(gpu)} -- --ranks 2", *SMALL]
    with gpu.daemon(*required, "--devices", "2") as daemon:
        eventually(daemon.is_ready)
    with gpu.daemon(*required, "--devices", "1") as daemon:
        eventually(lambda: b"invalid_argument" in daemon.request("/readyz").body)


def test_readiness_holds_main_memory_against_the_daemons_budget(cpu):
    huge = model(cpu, script=f"rehearsal.report_memory(host_free_bytes={1 << 50})")
    with cpu.daemon("--require-model", huge) as daemon:
        eventually(lambda: b"too_large" in daemon.request("/readyz").body)
    with cpu.daemon("--require-model", huge, "--memory-budget", "1024TiB") as daemon:
        eventually(daemon.is_ready)


def test_a_snapshot_keeps_the_count(gpu):
    words = [model(gpu), *SMALL, "--devices", "1", "--", "--ranks", "2"]
    text = gpu.run(ARCHREG, "snapshot", *words).stdout
    [stored] = json.loads(text)["models"]
    assert (stored["devices"], stored["results"]["orchid"]["stages"]["memory"]) == (1, "failed")
    assert gpu.json("diff", gpu.write("old.json", text))["changes"] == []


def test_the_library_takes_the_count_and_gives_the_figures(gpu, monkeypatch):
    import archreg

    for name, value in gpu.environment.items():
        monkeypatch.setenv(name, value)
    folder = gpu.root / model(gpu, bytes=30 * GIB)
    client = archreg.Client()
    rehearsal = client.rehearse(folder, device=SMALL[1]).results[0].rehearsal
    assert (rehearsal.stages.memory, rehearsal.memory.kv_available_bytes) == ("failed", -14 * GIB)
    for devices, verdict in ((2, "refused"), (4, "starts")):
        answer = client.rehearse(folder, "--ranks 4", device=SMALL[1], devices=devices)
        assert answer.verdict == verdict
