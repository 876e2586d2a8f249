import json

import pytest
from harness import ARCHREG, EXAMPLE, on_load


def take(box, name="old.json"):
    return box.write(name, box.text("snapshot").stdout)


def changes(box, *files):
    finished = box.text("diff", "old.json", *files, "--json")
    found = json.loads(finished.stdout)["changes"]
    return finished.returncode, sorted(
        (change["change"], change["architecture"]) for change in found
    )


def test_a_snapshot_is_the_same_bytes_from_anywhere(example):
    example.plugin("libbad", "Bad\\xff", on_load("abort();"))
    text = take(example).read_text()
    assert str(example.root) not in text and example.text("snapshot", "--refresh").stdout == text
    with example.daemon() as daemon:
        assert example.run(ARCHREG, "snapshot", "--server", daemon.server).stdout == text
    assert changes(example) == (0, [])


def test_an_upgrade_adds_mends_breaks_and_drops(mini):
    mini.model("mended", "import absent")
    mini.model("weaker")
    take(mini)
    mini.model("added")
    mini.model("mended")
    assert changes(mini) == (0, [("added", "AddedForCausalLM"), ("mended", "MendedForCausalLM")])
    take(mini)
    mini.model("llama", "import absent")
    (mini.models / "other.py").unlink()
    mini.write(mini.models / "weaker.py", "class WeakerForCausalLM: supports_pp = False")
    take(mini, "new.json")
    losses = [
        ("broken", "LlamaForCausalLM"),
        ("capability_lost", "WeakerForCausalLM"),
        ("dropped", "OtherForCausalLM"),
    ]
    assert changes(mini) == changes(mini, "new.json") == (1, losses)
    text = mini.text("diff", "old.json").stdout
    assert "missing_module" in text and text.endswith("3 changes, of which 3 are losses.\n")


def test_a_plugin_that_broke_has_dropped_nothing(example):
    take(example)
    example.write("plugins/libexample.so", "junk")
    assert changes(example) == (1, [("broken", EXAMPLE)])


def test_a_renamed_plugin_loses_nothing_and_a_removed_one_does(example):
    take(example)
    renamed = (example.root / "plugins/libexample.so").rename(example.root / "plugins/libnew.so")
    assert changes(example) == (0, [])
    renamed.unlink()
    assert changes(example) == (1, [("dropped", EXAMPLE)])


def test_a_snapshot_that_an_editor_saved_reads_the_same(example):
    path = take(example)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert changes(example) == (0, [])


@pytest.mark.parametrize(
    "text, told",
    [
        ("", "line 1"),
        ('{"schema": 1, "plugins": []}', "snapshot_version"),
        ('{"snapshot_version": 2}', "version is 2"),
        ('{"snapshot_version": 1, "plugins": null}', "plugins"),
        ("[" * 999, "limit of 64"),
    ],
    ids=range(5),
)
def test_anything_else_is_refused_and_never_passes(example, text, told):
    example.write("old.json", text)
    finished = example.text("diff", "old.json")
    assert finished.returncode == 2 and told in finished.stderr
