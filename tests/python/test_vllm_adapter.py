"""The adapter and its cache, on a miniature vLLM."""

import os

import pytest
from harness import ARCHREG, eventually, without_cache

LLAMA = "LlamaForCausalLM"
PLUGIN = """
    def register():
        from vllm.model_executor.models.registry import ModelRegistry
        ModelRegistry.register_model("ExtraForCausalLM", "extra:Extra")
    class Extra:
        supports_pp = False
    """


def imports(mini):
    return (mini.root / "imports").read_text().count("\n")


def is_hit(mini, name=LLAMA, **variables):
    return mini.json("query", name, **variables)["results"][0]["cache"]["hit"]


def test_a_query_imports_only_its_own_model(mini):
    mini.model("other", "open('touched', 'w')")
    result = mini.json("query", LLAMA)["results"][0]
    assert result["capabilities"] == {
        "architecture": LLAMA,
        "supports_pp": True,
        "methods": ["a", "b"],
    }
    assert not (mini.root / "touched").exists()


def test_a_scan_imports_the_engine_once_and_serves_later_queries(mini):
    assert len(mini.json("list")["architectures"]) == 2
    assert is_hit(mini) and is_hit(mini, "OtherForCausalLM") and is_hit(mini, "Nonsense")
    assert imports(mini) == 1


def test_queries_add_up_in_one_entry(mini):
    names = (LLAMA, "OtherForCausalLM")
    assert [is_hit(mini, name) for name in names * 2] == [False, False, True, True]
    assert mini.json("list")["plugins"][0]["cache"]["hit"]


def test_a_suffix_rule_is_said_and_not_listed(mini):
    before = without_cache(mini.json("list"))
    result = mini.json("query", "LlamaForRewardModel")["results"][0]
    assert (result["status"], result["resolved_as"], result["via"]) == (
        "supported",
        LLAMA,
        "suffix_rule",
    )
    assert without_cache(mini.json("list")) == before


@pytest.mark.parametrize(
    ("name", "told"), [("OldForCausalLM", "0.0.9"), ("MovedForCausalLM", "example.org")]
)
def test_a_removed_model_says_where_it_went(mini, name, told):
    answer = mini.json("query", name)
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("unsupported", "removed")
    assert told in answer["diagnosis"]["remedy"]


def test_out_of_tree_plugins_count_unless_vllm_plugins_leaves_them_out(mini):
    assert mini.json("query", "ExtraForCausalLM")["status"] == "unsupported"
    mini.write(mini.site / "extra.py", PLUGIN)
    mini.distribution("extra", "1", plugin="extra = extra:register")
    assert mini.json("query", "ExtraForCausalLM")["status"] == "supported"
    assert mini.json("query", "ExtraForCausalLM", VLLM_PLUGINS="")["status"] == "unsupported"


def test_a_plugin_that_does_not_import_makes_unknown_names_undetermined(mini):
    mini.write(mini.site / "extra.py", "import absent")
    mini.distribution("extra", "1", plugin="extra = extra:register")
    answer = mini.json("query", "ExtraForCausalLM")
    assert (answer["status"], answer["diagnosis"]["culprit"]) == ("undetermined", "absent")
    assert mini.json("query", LLAMA)["status"] == "supported"


@pytest.mark.parametrize("registry", ["", "class ModelRegistry: models = {}"])
def test_unknown_internals_are_undetermined_with_the_reason(mini, registry):
    mini.write(mini.models / "registry.py", registry)
    answer = mini.json("query", LLAMA)
    assert answer["status"] == "undetermined"
    assert "cannot read vLLM 0.1" in answer["diagnosis"]["summary"]


def test_an_interpreter_without_the_engine_is_undetermined(mini):
    mini.use_python(mini.python, "transformers")
    answer = mini.json("query", LLAMA)
    assert (answer["status"], answer["diagnosis"]["cause"]) == ("undetermined", "missing_module")


@pytest.mark.parametrize("path", ["/bin/true", "/bin/false", "/etc/passwd", "/usr"])
def test_something_that_is_no_interpreter_is_undetermined(box, path):
    box.use_python(path)
    assert box.json("query", LLAMA)["status"] == "undetermined"


def test_a_base_class_edited_in_another_file_changes_the_next_answer(mini):
    mini.environment["PYTHONDONTWRITEBYTECODE"] = "1"  # Python itself trusts size and time.
    assert mini.text("query", LLAMA, "--require", "supports_pp").returncode == 0
    base = mini.models / "base.py"
    before = base.stat()
    base.write_text(base.read_text().replace("True", "0==1"))
    os.utime(base, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert mini.text("query", LLAMA, "--require", "supports_pp").returncode == 1


@pytest.mark.parametrize("command", [("query", LLAMA), ("list",)])
def test_installing_a_package_changes_the_next_answer(mini, command):
    mini.model("llama", "import late")
    mini.json(*command)
    assert mini.json("query", LLAMA)["status"] == "failed"
    mini.write(mini.site / "late/__init__.py")
    assert mini.json("query", LLAMA)["status"] == "supported"


def test_fixing_the_module_that_failed_changes_the_next_answer(mini):
    mini.model("llama", "import sick")
    mini.write(mini.site / "sick/__init__.py", "from . import inner")
    mini.write(mini.site / "sick/inner.py", "1 / 0")
    assert mini.json("query", LLAMA)["status"] == "failed"
    mini.write(mini.site / "sick/inner.py")
    assert mini.json("query", LLAMA)["status"] == "supported"


def test_another_environment_repeats_only_the_failures(mini):
    mini.model("other", "import absent")
    mini.json("list")
    assert is_hit(mini, "OtherForCausalLM") and is_hit(mini, UNRELATED="1")
    assert not is_hit(mini, "OtherForCausalLM", UNRELATED="1")


def test_an_environments_names_for_its_interpreter_share_an_entry(mini):
    mini.json("query", LLAMA)
    for path in (mini.python.with_name("python3"), mini.root / "env"):
        mini.use_python(path)
        assert is_hit(mini)


def test_the_vllm_on_path_is_found_without_its_transformers(mini):
    for name in ("vllm", "transformers"):
        mini.write(f"env/bin/{name}", f"#!{mini.python}\n").chmod(0o755)
    mini.options = []
    plugins = mini.json("list", PATH=mini.python.parent)["plugins"]
    assert [(plugin["id"], plugin["path"]) for plugin in plugins] == [("vllm", str(mini.python))]


def test_the_daemon_gives_the_same_answers_and_follows_installs(mini):
    mini.model("other", "import late")
    with mini.daemon() as daemon:
        for name in (
            LLAMA,
            "OtherForCausalLM",
            "LlamaForRewardModel",
            "OldForCausalLM",
            "Nonsense",
        ):
            assert without_cache(daemon.answer(name)) == without_cache(mini.json("query", name))
        mini.write(mini.site / "late.py")
        eventually(lambda: daemon.answer("OtherForCausalLM")["status"] == "supported")


def test_unknown_names_start_no_worker_in_the_daemon(mini):
    with mini.daemon("--require-architecture", "LlamaForRewardModel") as daemon:
        eventually(lambda: mini.run(ARCHREG, "health", "--server", daemon.server).returncode == 0)
        before = imports(mini)
        assert {daemon.answer(f"Guess{n}ForRewardModel")["status"] for n in range(50)} == {
            "unsupported"
        }
        assert imports(mini) == before


def test_a_worker_that_cannot_fork_is_no_verdict_on_the_models(mini):
    refusal = "import os\ndef fork(): raise BlockingIOError(11, 'no slots')\nos.fork = fork"
    mini.write(mini.site / "sitecustomize.py", refusal)
    finished = mini.text("list", PYTHONPATH=mini.site)
    assert finished.returncode == 4 and "no slots" in finished.stderr
    assert not list(mini.root.glob("cache/*.entry"))


def test_unknown_internals_leave_every_stage_unjudged(mini):
    mini.write("model/config.json", f'{{"architectures": ["{LLAMA}"], "model_type": "llama"}}')
    result = mini.json("check", "model")["results"][0]
    assert result["verdict"] == "not_judged"
    assert set(result["rehearsal"]["stages"].values()) == {"not_judged"}
    assert "cannot rehearse a vLLM without" in result["rehearsal"]["reasons"]["build"]
    assert mini.text("check", "model").returncode == 3
    assert mini.text("check", "model", "--allow", "not-judged").returncode == 0


def test_a_person_sees_what_is_true_and_the_rest_with_verbose(mini):
    registry = mini.models / "registry.py"
    fields = "".join(f"    has_quirk_{number}: bool = False\n" for number in range(20))
    registry.write_text(registry.read_text().replace("tuple\n", f"tuple\n{fields}", 1))
    assert mini.text("query", LLAMA).stdout.splitlines()[1:] == [
        "  pp  (--verbose shows all 23 fields)"
    ]
    assert mini.text("query", LLAMA, "--verbose").stdout.count("has_quirk") == 20
    assert "plugin" not in mini.text("query", "Nonsense").stdout + mini.text("list").stdout


def test_a_folder_with_no_python_is_said_to_have_none(box):
    answer = box.json("query", LLAMA, "--engine", f"vllm={box.root}")
    assert "holds no Python interpreter" in answer["diagnosis"]["summary"]
