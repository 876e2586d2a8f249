"""The Python package, and the drop-in in a miniature vLLM."""

import json
import pickle
import signal
import subprocess

import archreg
import pytest
import released_outputs
from harness import CRASH_AT_EXIT, SOURCE, eventually, installed_engine, without_cache
from rose_models import model

LLAMA = "LlamaForCausalLM"
ENGINE = """
import os, sys, vllm.plugins
vllm.plugins.load_general_plugins()
from vllm.model_executor.models.registry import ModelRegistry
{before}
print(ModelRegistry.inspect_model_cls("{name}"), flush=True)
"""


@pytest.fixture
def client(mini):
    return archreg.Client(environment=mini.environment, engines=[f"vllm={mini.python}"])


@pytest.fixture
def engine(mini):
    mini.add_drop_in()

    def run(name=LLAMA, before="", **variables):
        script = mini.write("app/main.py", ENGINE.format(name=name, before=before))
        return mini.run(mini.python, script, **variables)

    return run


def test_answers_are_typed_and_equal_the_clis(mini, client):
    mini.model("other", "import absent")
    good, bad = client.list()
    assert good.is_supported and good.capabilities["supports_pp"] is True
    assert (bad.status, bad.diagnosis.cause, bad.diagnosis.culprit) == (
        "failed",
        "missing_module",
        "absent",
    )
    assert without_cache(client.query(LLAMA).json) == without_cache(mini.json("query", LLAMA))
    assert client.query(LLAMA, require=["telepathy"]).status == "undetermined"


def test_wrong_settings_and_names_are_errors(box, client):
    with pytest.raises(archreg.ArchregError, match="did you mean 'timeout'"):
        archreg.Client(environment=box.environment, timout=1).query(LLAMA)
    with pytest.raises(archreg.ArchregError, match="null"):
        client.query(f"{LLAMA}\0")


def test_an_inspection_error_can_cross_processes(mini, client):
    mini.model("llama", "raise OSError('\\x1b[2J')")
    error = archreg.InspectionError(LLAMA, client.query(LLAMA).diagnosis)
    assert pickle.loads(pickle.dumps(error)).diagnosis == error.diagnosis
    assert "\x1b" not in str(error)


def test_the_drop_in_gives_what_stock_gives(engine):
    stock = engine(ARCHREG_VLLM="0").stdout
    assert stock == "stock inspection\n" + engine().stdout


@pytest.mark.parametrize("name", [LLAMA, "LlamaForRewardModel"])
def test_a_failure_ends_with_cause_and_remedy(mini, engine, name):
    mini.model("llama", "import absent")
    last = engine(name).stderr.splitlines()[-1]
    assert last.startswith("Cause: The package absent is needed")
    assert last.endswith("-m pip install absent")


def test_the_drop_in_and_the_worker_run_on_the_oldest_python(box):
    box.install_miniature_vllm(installed_engine("python-3.9") / "bin/python")
    box.add_drop_in()
    box.model("other", "import absent")
    answers = box.json("list")["architectures"]
    assert [answer["status"] for answer in answers] == ["supported", "failed"]
    finished = box.run(box.python, "-c", ENGINE.format(name="OtherForCausalLM", before=""))
    assert finished.stderr.endswith("-m pip install absent\n")


def test_an_unknown_name_keeps_vllms_own_error_unless_a_plugin_broke(mini, engine):
    assert engine("Extra").stderr.endswith("are not supported\n")
    mini.write(mini.site / "extra.py", "import absent")
    mini.distribution("extra", "1", plugin="extra = extra:register")
    assert engine("Extra").stderr.endswith("-m pip install absent\n")


def test_a_warning_is_logged_and_the_engine_goes_on(mini, engine):
    finished = engine(LD_PRELOAD=mini.library("libtracer.so", CRASH_AT_EXIT))
    assert finished.stdout.startswith("_ModelInfo(")
    assert "archreg (preload)" in finished.stderr


def test_capabilities_if_fixed_let_the_engine_go_on(mini, engine):
    mini.model("llama", "import os\nif os.environ.get('BAD_SETTING'): raise OSError('BAD_SETTING')")
    finished = engine(BAD_SETTING="1")
    assert finished.stdout.startswith("_ModelInfo(")
    assert "archreg (environment)" in finished.stderr


def test_its_own_trouble_is_one_warning_and_then_stock(engine):
    finished = engine(
        before="ModelRegistry.inspect_model_cls('OtherForCausalLM')", ARCHREG_TIMEOUT="x"
    )
    assert finished.stdout.count("stock inspection") == 2
    assert finished.stderr.count("out of action") == 1


@pytest.mark.parametrize("name", ["MineForCausalLM", LLAMA])
def test_a_model_registered_at_run_time_is_inspected(mini, engine, name):
    mini.write("app/mine.py", "class Mine: supports_pp = False")
    finished = engine(name, f"ModelRegistry.register_model('{name}', 'mine:Mine')")
    assert finished.stdout.startswith("_ModelInfo(architecture='Mine', supports_pp=False")


def test_a_cache_warmed_from_a_shell_hits_although_the_engine_changes_the_environment(mini, engine):
    mini.text("cache", "warm")
    mini.write("imports")
    engine(
        before="os.environ.update(LD_LIBRARY_PATH='/opencv', MKL_THREADING_LAYER='INTEL', X='1')"
    )
    assert (mini.root / "imports").read_text() == "vllm\n"  # The engine's own.


def test_ctrl_c_ends_a_slow_inspection(mini, engine):
    mini.model(
        "llama", "import os, time\nopen('pid', 'w').write(str(os.getpid()))\ntime.sleep(1000)"
    )
    script = mini.write(
        "main.py",
        ENGINE.format(
            name=LLAMA, before="import signal; signal.signal(2, signal.default_int_handler)"
        ),
    )
    process = subprocess.Popen([mini.python, script], env=mini.environment, cwd=mini.root)
    pid = eventually(lambda: (mini.root / "pid").exists() and (mini.root / "pid").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == -signal.SIGINT
    eventually(lambda: not (mini.root / f"/proc/{pid}").exists())


@pytest.mark.parametrize(
    "config",
    [
        {
            "architectures": ["Nope", "LlamaForRewardModel"],
            "model_type": "llama",
            "x": float("inf"),
        },
        {"architectures": ["Own"], "auto_map": {"AutoModel": "code.Model"}},
        {"model_type": "llama"},
        {"dim": 1, "n_layers": 1},
    ],
)
def test_every_way_in_gives_the_same_answer_about_a_config(mini, config):
    text = json.dumps(config)
    path = mini.write("config.json", text)
    expected = without_cache(mini.json("check", "-", "--depth", "architecture", stdin=text))
    with mini.daemon() as daemon:
        assert without_cache(daemon.settled("/v1/check", "POST", text)) == expected
        for options in ({"server": daemon.server}, {"engines": [mini.options[1]]}):
            client = archreg.Client(environment=mini.environment, **options)
            assert without_cache(client.check(config).json) == expected
            assert client.check(config).verdict is None
            assert client.check(path).model.format == expected["model"]["format"]


def test_a_client_built_with_the_released_header_prints_what_it_did(box):
    kept = SOURCE / "tests/compatibility/0.1"
    released_outputs.prepare(box, kept)
    then = json.loads((kept / "outputs.json").read_text())["client"]
    assert released_outputs.client_output(box) == then


def test_a_rehearsal_has_typed_stages_and_memory(orchid):
    client = archreg.Client(environment=orchid.environment)
    folder = orchid.root / model(orchid)
    rehearsal = client.rehearse(folder, ["--context", 64]).rehearsal
    assert rehearsal.stages == archreg.Stages(*["passed"] * 4)
    assert rehearsal.memory == archreg.Memory(1 << 20, 1 << 10, 64 << 10, 64)
    assert client.rehearse(folder, "--ranks 3").rehearsal.stages.build == "failed"
    assert client.rehearse(folder, memory_budget=1 << 20).diagnosis.cause == "too_large"
    assert client.check(folder).verdict == "starts"
    empty = orchid.root / model(orchid, "empty", shapes=None)
    assert client.check(empty).verdict == "refused"
    lenient = archreg.Client(environment=orchid.environment, allow=["absent-files"]).check(empty)
    assert (lenient.verdict, lenient.allowed) == ("starts", ["absent-files"])
    with pytest.raises(archreg.ArchregError, match="H100"):
        client.rehearse(folder, device="H1000")
    with orchid.daemon("--keep-warm") as daemon:
        remote = archreg.Client(environment=orchid.environment, server=daemon.server)
        assert remote.rehearse(folder, ["--context", 64]).rehearsal == rehearsal


def test_a_diagnosis_has_its_typed_fix(moss):
    client = archreg.Client(environment=moss.environment | {"MOSS_PACE": "x"})
    folder = moss.root / model(moss)
    diagnosis = client.rehearse(folder, "--contxt 64").diagnosis
    assert (diagnosis.fix.arguments, diagnosis.fix.proven) == (["--context", "64"], True)
    assert diagnosis.fix.environment == {"MOSS_PACE": None}
    assert [each.culprit for each in diagnosis.other_faults] == ["MOSS_PACE"]
    assert diagnosis.search.outcome == "found"
    hasty = archreg.Client(environment=moss.environment, fix_budget=0)
    assert hasty.rehearse(folder, "--contxt 64").diagnosis.fix is None


def test_fit_has_typed_plans_that_equal_the_clis(moss):
    client = archreg.Client(environment=moss.environment, server=f"unix:{moss.root}/absent")
    folder = moss.root / model(moss, gibibytes=60)
    fit = client.fit(folder, "--dtype half", devices=["H100", "L4", "T4"], context=4096)
    assert fit.is_supported and [plan.devices for plan in fit.plans] == [1, 4, None]
    _, split, none = fit.plans
    assert split.arguments[:2] == ["--dtype", "half"] and split.command.startswith("moss serve")
    assert (split.context_length, split.memory.weights_bytes) == (4096, 15 << 30)
    assert (none.command, none.diagnosis.cause) == (None, "too_large")
    devices = ["--device=H100", "--device=L4", "--device=T4"]
    words = ["fit", "--json", folder, *devices, "--context", "4096", "--", "--dtype", "half"]
    assert json.loads(moss.text(*words).stdout) == fit.json
    assert client.fit(folder, devices="T4").status == "unsupported"
    for wrong in ({"devices": ["H1000"]}, {"devices": "L4", "context": 9000}, {"concurrency": -1}):
        with pytest.raises(archreg.ArchregError):
            client.fit(folder, **wrong)
