"""Many models in one command: lists, the table, JUnit, and snapshots of their verdicts."""

import json
from xml.etree import ElementTree

import pytest
from harness import ARCHREG
from rose_models import HEADLESS, check, importer_of, model


@pytest.fixture
def mixed(orchid):
    return [
        model(orchid),
        model(orchid, "crashing", crashes=True),
        model(orchid, "refused", activation="thorn"),
        "./a-model-that-is-not-there",
        model(orchid, "<noisy> & \x1b", shapes=HEADLESS),
    ]


def test_one_bad_model_spoils_no_other(orchid, mixed):
    code, answer = check(orchid, *mixed)
    assert (code, answer["models"][3]["name"]) == (3, mixed[3])
    statuses = [each.get("status") for each in answer["models"]]
    assert statuses == ["supported", "failed", "unsupported", None, "failed"]
    assert statuses == [check(orchid, name, "--refresh")[1].get("status") for name in mixed]


def test_the_table_has_a_column_for_each_engine(orchid, mixed):
    orchid.write("env/python", '#!/bin/sh\nexec python3 "$@"\n').chmod(0o755)
    orchid.environment["ARCHREG_ENGINES"] += ",orchid=env/python"
    text = orchid.text("check", *mixed).stdout
    *table, tally = text[text.index("MODEL") :].splitlines()
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in table]
    assert rows[0] == ["MODEL", "orchid", "orchid-2"]
    assert rows[3] == ["refused", *["will not start: unsupported_feature"] * 2]
    assert rows[5][1:] == ["will start, but serve noise: weights_mismatch"] * 2
    assert "\x1b" not in text
    assert tally == "5 models: 1 starts, 2 refused, 1 serves wrongly, 1 not checked."


def test_one_import_serves_a_long_list(orchid):
    names = [model(orchid, f"rose-{n}", tells_importer=True, bytes=n + 1) for n in range(30)]
    code, answer = check(orchid, *names)
    assert code == 0 and len(set(map(importer_of, answer["models"]))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "rose\nmy rose#2\n",
        "\ufeffrose\r\n\r\nmy rose#2",
        "rose\rmy rose#2\r",
        "# ours\n  rose   # the small one\n\t\n\"my rose#2\" # 'new'\n",
        "\ufeffrose\n\ufeff'my rose#2'\n",
    ],
    ids=["clean", "windows", "old-mac", "comments", "joined"],
)
def test_a_list_reads_the_same_however_it_was_saved(orchid, text):
    names = [model(orchid), model(orchid, "my rose#2")]
    orchid.write("list", text.encode())
    code, answer = check(orchid, "--models-from", "list")
    paths = [each["model"]["path"] for each in answer["models"]]
    assert (code, paths) == (0, [str(orchid.root / name) for name in names])


def test_a_list_may_be_piped_or_kept_beside_its_models(orchid):
    model(orchid, "team/rose")
    orchid.write("team/list", "rose\n")
    assert check(orchid, "--models-from", "team/list")[1]["models"][0]["status"] == "supported"
    assert check(orchid, "--models-from", "-", stdin="~/team/rose\n")[0] == 0


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("rose\n".encode("utf-16"), "UTF-16"),
        (b"# none yet\n", "names no model"),
        (b"rose\n" * (1 << 20), "limit of 4 MiB"),
    ],
    ids=range(3),
)
def test_a_list_that_cannot_be_read_passes_nothing(orchid, content, told):
    code, answer = check(orchid, "--models-from", orchid.write("list", content))
    assert code == 2 and told in answer["error"]


def test_junit_has_a_case_for_each_model(orchid, mixed):
    def outcomes(*words):
        assert check(orchid, *mixed, "--junit", "report.xml", *words)[0] == 3
        suite = ElementTree.parse(orchid.root / "report.xml").find("testsuite")
        assert suite[4].get("name").startswith("<noisy> & ")
        counts = [int(suite.get(name)) for name in ("tests", "failures", "errors")]
        return counts, [case[0].get("type", case[0].tag) for case in suite]

    kinds = ["system-out", "crash", "unsupported_feature", "error"]
    assert outcomes("--allow", "serves-wrongly") == ([5, 2, 1], [*kinds, "system-out"])
    assert outcomes() == ([5, 3, 1], [*kinds, "weights_mismatch"])
    assert check(orchid, "rose", "--junit", "absent/report.xml")[0] == 2
    assert check(orchid, "--junit", "rose/rose.safetensors", "rose")[0] == 2
    assert check(orchid, "rose")[0] == 0


def record(box, *words, name="old.json"):
    finished = box.run(ARCHREG, "snapshot", *words)
    assert finished.returncode == 0, finished.stderr
    return box.write(name, finished.stdout)


def changes(box, *words):
    finished = box.text("diff", "old.json", *words, "--json")
    found = json.loads(finished.stdout)["changes"]
    return finished.returncode, [(each["change"], each["model"]) for each in found]


def upgrade(box, old, new):
    adapter = box.root / "adapters/orchid/adapter.py"
    assert old in adapter.read_text()
    adapter.write_text(adapter.read_text().replace(old, new))


def test_an_upgrade_that_refuses_a_model_is_a_loss_and_comes_first(orchid):
    names = [model(orchid, "a-thorn", activation="thorn"), model(orchid)]
    record(orchid, *names)
    assert changes(orchid) == (0, [])
    upgrade(orchid, '!= "gelu"', '!= "thorn"')
    upgrade(orchid, "{config['activation']}", "gelu")
    record(orchid, *names, name="new.json")
    wanted = (1, [("model_refused", "rose"), ("model_mended", "a-thorn")])
    assert changes(orchid) == changes(orchid, "new.json") == wanted
    first = orchid.text("diff", "old.json").stdout.splitlines()[0]
    assert "rose" in first and "unsupported_feature" in first
    orchid.write("list", "a-thorn\n")
    assert changes(orchid, "--models-from", "list") == (0, [("model_mended", "a-thorn")])


def test_a_snapshot_keeps_the_launch_but_not_its_secrets(orchid):
    arguments = ["--ranks", "4", "--api-key", "very-secret"]
    assert "very-secret" not in record(orchid, model(orchid), "--", *arguments).read_text()
    upgrade(orchid, '"heads", 4', '"heads", 2')
    assert check(orchid, "rose")[0] == 0
    assert changes(orchid) == (1, [("model_broken", "rose")])


def test_a_model_that_would_serve_noise_or_lacks_its_weights_is_a_loss(orchid):
    record(orchid, model(orchid))
    model(orchid, shapes=HEADLESS)
    assert changes(orchid) == (1, [("model_serves_noise", "rose")])
    (orchid.root / "rose/rose.safetensors").unlink()
    assert changes(orchid) == (1, [("model_lacks_files", "rose")])


def test_a_model_that_cannot_be_found_never_passes_the_gate(orchid):
    record(orchid, model(orchid))
    (orchid.root / "rose").rename(orchid.root / "moved")
    assert changes(orchid) == (2, [("model_not_checked", "rose")])
    finished = orchid.text("snapshot", "rose")
    assert (finished.returncode, finished.stdout) == (2, "")
