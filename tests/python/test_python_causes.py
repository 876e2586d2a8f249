"""Each Python cause, by a query for one name and by a scan of all, on real interpreters."""

import pytest
from harness import CRASH_AT_EXIT, EXAMPLE, on_load

LLAMA = "LlamaForCausalLM"


@pytest.fixture(params=["query", "list"])
def failure(request, mini):
    """Gives the diagnosis of a model module with this code, which must fail alone."""

    def diagnose(code, *options, **variables):
        mini.model("llama", code)
        if request.param == "list":
            listing = mini.json("list", *options, **variables)
            answer, other = listing["architectures"]
        else:
            answer = mini.json("query", LLAMA, *options, **variables)
            other = mini.json("query", "OtherForCausalLM", *options, **variables)
        assert (answer["status"], other["status"]) == ("failed", "supported"), answer
        return answer["diagnosis"]

    return diagnose


def named(diagnosis):
    return diagnosis["cause"], diagnosis["culprit"]


def diagnoses(mini, *codes):
    """By one scan of a model module for each."""
    for number, code in enumerate(codes):
        mini.model(f"case{number}", code)
    return [each["diagnosis"] for each in mini.json("list")["architectures"][: len(codes)]]


def test_a_failure_is_that_of_its_module_alone(failure):
    assert named(failure("import absent")) == ("missing_module", "absent")


def test_missing_module_names_the_package_and_the_interpreter(mini):
    for diagnosis in diagnoses(
        mini,
        "from absent.inner import thing",
        "try:\n import absent\nexcept ImportError as e:\n raise RuntimeError('reworded') from e",
        "try:\n import absent\nexcept ImportError:\n raise ImportError('please install it')",
        "try:\n import optional\nexcept ImportError:\n import absent",
        "raise ModuleNotFoundError('please install it', name='absent')",
    ):
        assert named(diagnosis) == ("missing_module", "absent")
        assert diagnosis["remedy"].endswith(f"{mini.python} -m pip install absent")


def test_version_conflict_sets_the_installed_version_against_the_declared(mini):
    mini.write(mini.site / "helper/__init__.py")
    mini.distribution("helper", "1.4")
    for diagnosis in diagnoses(
        mini, "from helper import new", "import helper.new", "import helper\nhelper.new"
    ):
        assert named(diagnosis) == ("version_conflict", "helper")
        assert diagnosis["evidence"]["installed_version"] == "1.4"
        assert diagnosis["evidence"]["requirement"] == "helper>=2.0"


def test_what_a_stand_in_lacks_is_not_blamed_on_the_installed_package(mini):
    mini.write(mini.site / "helper/__init__.py", "new = 1")
    mini.distribution("helper", "1.4")
    stand_in = "import sys, types; helper = sys.modules['helper'] = types.ModuleType('helper')"
    found = diagnoses(mini, f"{stand_in}; helper.new", f"{stand_in}; from helper import new")
    assert [each["cause"] for each in found] == ["python_error"] * 2


def test_any_other_exception_is_a_python_error_at_its_line(mini):
    found = diagnoses(
        mini,
        "raise KeyError('No module named x')",
        "def broken(:",
        "raise ValueError('disabled for FIPS md5')",
        "(again := lambda: again())()",
    )
    expected = [("python_error", f"{mini.models}/case{number}.py:1") for number in range(4)]
    assert [named(each) for each in found] == expected


def test_a_stray_module_is_shown_with_the_one_that_it_hides(mini, failure):
    stray = mini.write("work/colorsys.py")
    diagnosis = failure("from colorsys import rgb_to_hls", PYTHONPATH=stray.parent)
    assert (*named(diagnosis), diagnosis["proven"]) == ("shadowed_module", str(stray), True)
    assert diagnosis["evidence"]["hidden"].endswith("/colorsys.py")


def test_a_stray_module_that_the_worker_uses_too_breaks_only_the_engine(mini):
    stray = mini.write("work/random.py")
    mini.model("llama", "from random import Random")
    diagnosis = mini.json("query", LLAMA, PYTHONPATH=stray.parent)["diagnosis"]
    assert named(diagnosis) == ("shadowed_module", str(stray))


def test_a_source_tree_that_hides_the_engine_is_named(mini):
    tree = mini.write("source/vllm/__init__.py", "import vllm._C").parent
    answer = mini.json("query", LLAMA, PYTHONPATH=tree.parent)
    assert (answer["status"], *named(answer["diagnosis"])) == (
        "failed",
        "shadowed_module",
        str(tree),
    )


def test_a_harmless_shadow_is_not_blamed(mini, failure):
    stray = mini.write("work/colorsys.py")
    assert named(failure("import absent", PYTHONPATH=stray.parent)) == ("missing_module", "absent")


def test_md5_under_a_policy_gives_the_call_site(mini, failure):
    deep = mini.write(mini.site / "deep.py", "import hashlib\nhashlib.md5(b'')")
    diagnosis = failure("import deep", OPENSSL_CONF=mini.policy_without_md5())
    assert named(diagnosis) == ("fips_blocked", f"{deep}:2")
    assert "usedforsecurity=False" in diagnosis["remedy"]


def test_a_debuggers_hook_is_proven(mini, failure):
    hook = mini.write(
        "editor/sitecustomize.py",
        """
        import sys
        def trace(frame, event, argument):
            if frame.f_code.co_filename.endswith("llama.py"):
                raise RuntimeError("frame evaluation")
        sys.settrace(trace)
        """,
    )
    diagnosis = failure("", PYTHONPATH=f"{mini.root}/harmless:{hook.parent}")
    assert (*named(diagnosis), diagnosis["proven"]) == ("debugger", str(hook), True)


def test_a_variable_is_given_with_a_value_that_works(failure):
    code = """
        import os, sys
        if os.environ.get("MKL_THREADING_LAYER") == "INTEL":
            sys.exit("MKL_THREADING_LAYER=INTEL is incompatible with libgomp.so.1")
        """
    diagnosis = failure(code, MKL_THREADING_LAYER="INTEL")
    assert named(diagnosis) == ("environment", "MKL_THREADING_LAYER")
    assert "GNU" in diagnosis["remedy"]


def test_a_crash_has_native_and_python_stacks(mini, failure):
    library = mini.library("libkernels.so", "void boom(void) { *(volatile int*)0 = 1; }")
    diagnosis = failure(f"import ctypes\nctypes.CDLL('{library}').boom()")
    assert named(diagnosis) == ("crash", str(library))
    assert diagnosis["evidence"]["signal"] == "SIGSEGV"
    assert diagnosis["evidence"]["python_stack"][0].startswith(f"{mini.models}/llama.py:2")


def test_a_hang_has_its_python_line(mini, failure):
    diagnosis = failure(
        "import time\ntime.sleep(1000)", "--timeout", "3", "--experiment-budget", "0"
    )
    assert (diagnosis["cause"], diagnosis["phase"]) == ("timeout", "describe")
    assert diagnosis["evidence"]["python_stack"][0].startswith(f"{mini.models}/llama.py:2")


@pytest.mark.parametrize("code", ["import sys; sys.exit(11)", "import os; os._exit(11)"])
def test_an_exit_is_no_signal(failure, code):
    diagnosis = failure(code)
    assert (diagnosis["cause"], diagnosis["evidence"]["exit_code"]) == ("exited", 11)


def test_the_memory_limit_holds(failure):
    code = "import time\nheld = b'x' * (400 << 20)\ntime.sleep(100)"
    assert failure(code, "--memory-limit", "200")["cause"] == "out_of_memory"


def test_an_extensions_missing_library_is_named(mini, failure):
    needed = mini.library("libcudart.so.12", "", "-Wl,-soname=libcudart.so.12")
    mini.library(mini.site / "kernels.so", "", "-Wl,--no-as-needed", needed)
    needed.unlink()
    assert named(failure("import kernels")) == ("missing_library", "libcudart.so.12")


def test_bytes_that_are_not_utf8_leave_the_json_valid(failure):
    diagnosis = failure(
        "import os\nos.write(2, b'\\xff\\x1b[2J')\nraise OSError(os.fsdecode(b'\\xfe'))"
    )
    assert diagnosis["cause"] == "python_error"
    assert "\ufffd" in diagnosis["evidence"]["stderr"]


@pytest.mark.parametrize("command", [("query", LLAMA), ("list",)])
def test_a_crash_at_exit_is_a_warning(mini, command):
    tracer = mini.library("libtracer.so", CRASH_AT_EXIT)
    document = mini.json(*command, LD_PRELOAD=tracer)
    for answer in document.get("architectures", [document]):
        assert (answer["status"], answer["diagnosis"]["severity"]) == ("supported", "warning")
        assert (*named(answer["diagnosis"]), answer["diagnosis"]["proven"]) == (
            "preload",
            str(tracer),
            True,
        )


def test_a_preload_that_breaks_the_interpreter_gives_capabilities_if_fixed(mini):
    tracer = mini.library(
        "libtracer.so", "__attribute__((constructor)) void go(void) { __builtin_trap(); }"
    )
    for name in (LLAMA, "OtherForCausalLM"):
        answer = mini.json("query", name, LD_PRELOAD=tracer)
        assert (answer["status"], answer["diagnosis"]["cause"]) == ("failed", "preload")
        assert answer["results"][0]["capabilities_if_fixed"]["architecture"] == name


def test_a_failure_that_only_the_fork_caused_is_not_reported(mini):
    mini.write(mini.site / "vllm/__init__.py", "import os\nOWNER = os.getpid()")
    mini.model("llama", "import os, vllm\nif vllm.OWNER != os.getpid(): os.abort()")
    assert [answer["status"] for answer in mini.json("list")["architectures"]] == ["supported"] * 2


def test_list_groups_failures_with_their_remedy(mini):
    for name in ("one", "two", "three"):
        mini.model(name, "import mistral_common")
    text = mini.text("list").stdout
    assert "3 architectures need mistral_common" in text
    assert text.endswith("-m pip install mistral_common\n")


def test_a_folder_is_not_proven_guilty_by_an_architecture_that_goes_with_it(mini):
    addon = mini.write("addon/extra.py", "raise RuntimeError('a bug')").parent
    registration = """
        def register():
            from vllm.model_executor.models.registry import ModelRegistry
            ModelRegistry.register_model("Extra", "extra:Extra")
        """
    mini.write(addon / "hook.py", registration)
    mini.distribution("addon", "1", plugin="addon = hook:register", folder=addon)
    diagnosis = mini.json("query", "Extra", PYTHONPATH=addon)["diagnosis"]
    assert (diagnosis["cause"], diagnosis["proven"]) == ("python_error", False)
    assert diagnosis["evidence"]["experiments"] == [f"without {addon}: is no longer provided"]


@pytest.mark.parametrize(
    ("death", "cause"),
    [("os.abort()", "crash"), ("os._exit(3)", "exited"), ("time.sleep(99)", "timeout")],
)
def test_architectures_before_and_after_one_that_dies_keep_their_own_answers(mini, death, cause):
    module = f"""
        import os, time
        def __getattr__(name):
            if name == "B": {death}
            if name not in "AD": raise AttributeError(name)
            return type(name, (), {{"supports_pp": True}})
        """
    mini.write(mini.site / "family.py", module)
    with (mini.models / "registry.py").open("a") as registry:
        registry.write("for n in 'ACBD': ModelRegistry.register_model(n, 'family:' + n)")
    listing = mini.json("list", "--timeout", "2", "--experiment-budget", "0")
    causes = [(answer["diagnosis"] or {}).get("cause") for answer in listing["architectures"][:4]]
    assert causes == [None, cause, "python_error", None]


def test_no_part_of_a_secret_is_left_where_a_forks_output_is_cut(mini):
    phrase = "Zq81a Kd0w7 Yt55b Mm31c Rr72d"
    for shift in range(0, 30, 6):
        flood = f"'.' * {shift} + '{phrase} ' * 9000 + '.' * {shift}"
        mini.model("llama", f"print({flood}, flush=True); import absent")
        listed = mini.text("list", "--json", PASSPHRASE=phrase).stdout
        assert "[masked]" in listed and not any(word in listed for word in phrase.split())


def test_what_a_fork_prints_is_neither_stored_nor_kept_whole(mini):
    flood = """
        import os, stat
        assert stat.S_ISFIFO(os.fstat(2).st_mode)
        os.write(2, b"first ")
        for _ in range(3000): os.write(2, b"filler " * 9000)
        os.write(2, b"last")
        import absent
        """
    mini.model("llama", flood)
    diagnosis = mini.json("list", "--memory-limit", "100")["architectures"][0]["diagnosis"]
    printed = diagnosis["evidence"]["stderr"]
    assert diagnosis["cause"] == "missing_module"
    assert printed.startswith("first ") and printed.endswith("last") and len(printed) < 17 << 10


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("no sha256", "fips_blocked"),
        ("wrong shape", "exited"),
        ("a needlessly big shard", "exited"),
    ],
)
def test_a_refused_digest_is_blamed_only_for_words_about_digests(box, words, cause):
    body = (
        f'char out[64]; EVP_Digest("", 0, out, 0, EVP_md5(), 0); fputs("{words}", stderr); exit(1);'
    )
    plugin = box.plugin(
        "libexample", EXAMPLE, "#include <openssl/evp.h>\n" + on_load(body), "-lcrypto"
    )
    assert (
        box.json("inspect", plugin, OPENSSL_CONF=box.policy_without_md5())["diagnosis"]["cause"]
        == cause
    )
