"""Engines that are added from a folder, and what a mistake in one is answered with."""

import json
import re
import shutil
import sys

import pytest
from harness import SOURCE, eventually

TOY = "ToyForCausalLM"
SOUND = "runtime: python\nadapter: adapter.py\nformats: [huggingface]\n"


@pytest.fixture
def folder(box):
    box.options = ["--adapter-dir", box.root / "adapters", "--engine", f"Orchid={sys.executable}"]
    return shutil.copytree(SOURCE / "examples/adapters/toy", box.root / "adapters/orchid")


def test_a_copy_of_the_example_is_a_new_engine(box, folder):
    [result] = box.json("query", TOY)["results"]
    assert (result["plugin"], result["status"]) == ("orchid", "supported")
    assert box.json("query", "Other")["status"] == "unsupported"
    assert box.json("snapshot")["plugins"]["orchid"]["kind"] == "orchid"
    assert (
        box.json("check", "-", stdin=json.dumps({"architectures": [TOY]}))["status"] == "supported"
    )
    assert sorted(path.name for path in folder.iterdir()) == [
        "README.md",
        "adapter.py",
        "engine.yaml",
    ]


def test_an_engine_is_found_on_path_by_the_programs_in_its_manifest(box, folder):
    box.write(folder / "engine.yaml", SOUND + "programs: orchid-serve\n")
    script = box.write("bin/orchid-serve", f"#!{sys.executable}\n")
    script.chmod(0o755)
    box.options = box.options[:2]
    [plugin] = box.json("list", PATH=script.parent)["plugins"]
    assert (plugin["id"], plugin["path"]) == ("orchid", sys.executable)


def test_an_adapter_takes_the_place_of_an_installed_one_of_its_kind(box, folder):
    folder.rename(folder.with_name("vllm"))
    box.options[-1] = f"vllm={sys.executable}"
    assert box.json("query", TOY)["status"] == "supported"


def test_an_edit_to_any_file_of_an_adapter_changes_the_daemons_answer(box, folder):
    adapter = folder / "adapter.py"
    adapter.write_text(
        adapter.read_text()
        .replace("import platform", "import platform\nfrom .names import NAME")
        .replace(f'"{TOY}"', "NAME")
    )
    box.write(folder / "names.py", "NAME = 'First'")
    with box.daemon() as daemon:
        assert daemon.answer("First")["status"] == "supported"
        box.write(folder / "names.py", "NAME = 'Second'")
        eventually(lambda: daemon.answer("Second")["status"] == "supported")
        box.write(folder / "engine.yaml", SOUND.replace("huggingface", "gguf"))
        eventually(lambda: daemon.settled("/v1/plugins")["plugins"][0]["formats"] == ["gguf"])


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + SOUND.encode(),
        SOUND.replace("\n", "\r\n").encode(),
        SOUND.encode("utf-16"),
    ],
)
def test_a_manifest_is_read_as_editors_save_it(box, folder, content):
    box.write(folder / "engine.yaml", content)
    assert box.json("query", TOY)["status"] == "supported"


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (SOUND + "programms: [a]", ":4: unknown key 'programms'; did you mean 'programs'?"),
        (SOUND + "formats: [gguf]", ":4: formats is set twice"),
        (SOUND + "variables: A B", ":4: variables: 'A B' is not one name"),
        (SOUND + "variables: {a: b}", ":4: variables: expected one value"),
        (SOUND + "runs_model_code: maybe", ":4: runs_model_code: expected true or false"),
        (SOUND + "programs: [a", ":4:"),
        (
            SOUND.replace("python", "ruby"),
            ":1: runtime: expected one of python, native, not 'ruby'",
        ),
        (SOUND.replace("adapter.py", "absent.py"), ":2: adapter: "),
        (SOUND.replace("python", "native"), ":2: adapter: the adapter of a native engine is a .so"),
        (SOUND.replace("huggingface", "onnx"), ":3: formats: expected one of"),
        (SOUND.replace("adapter: adapter.py\n", ""), ":1: adapter: this key is needed"),
        ("", ":1: runtime: this key is needed"),
        ("- a", ":1: expected lines of the form"),
    ],
)
def test_a_bad_manifest_gets_its_file_line_and_key(box, folder, content, told):
    manifest = box.write(folder / "engine.yaml", content)
    finished = box.text("query", TOY)
    assert finished.returncode == 2 and f"{manifest}{told}" in finished.stderr


@pytest.mark.parametrize(
    ("options", "told"),
    [
        (["--engine", "tgi=/"], "expected one of llama.cpp, sglang, transformers, vllm, not 'tgi'"),
        (["--adapter-dir", "adapters/orchid"], "name the folder that holds it"),
        (["--adapter-dir", "."], "holds no KIND/engine.yaml"),
        (["--adapter-dir", "absent"], "does not exist"),
    ],
)
def test_a_wrong_kind_or_folder_is_wrong_usage(box, folder, options, told):
    box.options = options
    finished = box.text("list")
    assert finished.returncode == 2 and told in finished.stderr


@pytest.mark.parametrize(
    ("old", "new", "status", "cause"),
    [
        ("import platform", "import absent", "undetermined", "missing_module"),
        ("import platform", "def broken(:", "undetermined", "python_error"),
        ("class Adapter", "class Adaptor", "undetermined", "plugin_error"),
        ("self.modules =", "self.names =", "undetermined", "plugin_error"),
        ("return Description(", "return dict(", "failed", "plugin_error"),
        ("self.version =", "raise DeclinedError('no GPU'); _ =", "unsupported", "declined"),
        ("module =", "raise DeclinedError('no GPU'); module =", "unsupported", "declined"),
    ],
)
def test_what_an_adapter_does_wrong_or_declines_is_told_apart(box, folder, old, new, status, cause):
    adapter = folder / "adapter.py"
    code = adapter.read_text().replace("import Description", "import DeclinedError, Description")
    adapter.write_text(code.replace(old, new))
    answer = box.json("query", TOY)
    assert (answer["status"], answer["diagnosis"]["cause"]) == (status, cause)


def test_the_core_names_no_engine():
    kinds = [path.parent.name.partition(".")[0] for path in SOURCE.glob("plugins/*/engine.yaml")]
    naming = [
        str(path)
        for top in (
            "check",
            "client",
            "config",
            "daemon",
            "diagnosis",
            "hashing",
            "inspector",
            "model",
            "registry",
            "support",
        )
        for path in (SOURCE / top).rglob("*")
        if path.suffix in (".c", ".h", ".cpp", ".hpp", ".py")
        and path.parent != SOURCE / "model"
        and SOURCE / "client/python" not in path.parents
        and re.search(f"(?!TRANSFORMERS_OFFLINE)(?i:{'|'.join(kinds)})", path.read_text())
    ]
    assert len(kinds) >= 3 and naming == []


def test_two_adapters_of_one_kind_share_no_cached_answer(box):
    toy = SOURCE / "examples/adapters/toy"
    for folder in ("sound", "broken"):
        shutil.copytree(toy, box.root / folder / "toy")
    box.write("broken/toy/adapter.py", "def broken(:")
    box.use_python(sys.executable, "toy")
    assert box.json("query", "ToyForCausalLM", "--adapter-dir", "sound")["status"] == "supported"
    answer = box.json("query", "ToyForCausalLM", "--adapter-dir", "broken")
    assert answer["status"] == "undetermined"
    assert "update toy" not in answer["diagnosis"]["remedy"]
