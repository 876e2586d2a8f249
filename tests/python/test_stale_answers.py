"""A cached answer is the one that --refresh gives, and a harmless change does not lose it."""

import os
import re
import subprocess
import time

import pytest
from harness import ARCHREG, EXAMPLE, eventually, on_load

LLAMA = "LlamaForCausalLM"
OPTIONAL = "try:\n    import extra\nexcept Exception:\n    extra = None\n"
CTYPES = """
import ctypes
try:
    extra = ctypes.CDLL("libkernels.so").level() or None
except OSError:
    extra = None
"""


def has_extra(mini, *options, **variables):
    result = mini.json("query", LLAMA, *options, **variables)["results"][0]
    return result["capabilities"]["supports_pp"], result["cache"]["hit"]


@pytest.fixture(params=["query", "list"])
def expect_noticed(request, mini):
    """The model's `code` sets `extra`, which is None until `change` is made."""

    def expect(code, change):
        model = f"class {LLAMA}:\n    supports_pp = extra is not None\n"
        mini.write(mini.models / "llama.py", f"{code}\n{model}")
        command = ["list"] if request.param == "list" else ["query", LLAMA]
        eventually(lambda: mini.json(*command) and has_extra(mini) == (False, True))
        change()
        assert has_extra(mini) == (True, False)

    return expect


@pytest.mark.parametrize("has_later_copy", [False, True])
def test_a_library_that_ctypes_seeks(mini, expect_noticed, has_later_copy):
    def install(folder, level):
        mini.library(f"{folder}/libkernels.so", f"int level(void) {{ return {level}; }}")

    mini.environment["LD_LIBRARY_PATH"] = f"{mini.root}/early:{mini.root}/late"
    if has_later_copy:
        install("late", 0)
    expect_noticed(CTYPES, lambda: install("early", 1))


@pytest.mark.parametrize(
    ("files", "mended"),
    [
        ({"extra.py": "raise ImportError"}, "extra.py"),
        ({"extra.py": "def broken(:"}, "extra.py"),
        ({"extra/__init__.py": "import extra.native"}, "extra/native.py"),
        ({"extra/__init__.py": "import extra.a.b", "extra/a/b.py": "1 / 0"}, "extra/a/b.py"),
        (
            {"extra/__init__.py": "open(__path__[0] + '/data/table')", "extra/data/x": ""},
            "extra/data/table",
        ),
    ],
)
def test_an_optional_import_that_failed(mini, expect_noticed, files, mended):
    for name, content in files.items():
        mini.write(mini.site / name, content)
    expect_noticed(OPTIONAL, lambda: mini.write(mini.site / mended))


def test_an_optional_extension_whose_library_was_missing(mini, expect_noticed):
    needed = mini.library("lib/libneeded.so", "", "-Wl,-soname=libneeded.so")
    code = """
        void* PyModule_Create2(void*, int);
        void* PyInit_extra(void) {
          static void* definition[16] = {(void*)1, 0, 0, 0, 0, "extra", 0, (void*)-1};
          return PyModule_Create2(definition, 3);
        }"""
    mini.library(
        mini.site / "extra.so", code, "-Wl,--no-as-needed", needed, f"-Wl,-rpath={needed.parent}"
    )
    aside = needed.rename(mini.root / "aside")
    expect_noticed(OPTIONAL, lambda: aside.rename(needed))


def test_a_pth_file_in_an_added_site_folder(mini, expect_noticed):
    source = mini.write("source/extra.py").parent
    pth = mini.write("overlay/extra.pth", "# nothing\n")
    mini.write(mini.site / "overlay.pth", f"import site; site.addsitedir('{pth.parent}')\n")
    expect_noticed(OPTIONAL, lambda: pth.write_text(f"{source}\n"))


def test_a_folder_that_a_pth_file_names_before_it_exists(mini, expect_noticed):
    mini.write(mini.site / "extra.pth", os.path.relpath(mini.root / "source", mini.site) + " \r\n")
    expect_noticed(OPTIONAL, lambda: mini.write("source/extra.py"))


def test_entry_points_that_are_edited_in_place(mini, expect_noticed):
    mini.write(mini.site / "hook.py", "def register(): pass")
    mini.distribution("addon", "1")
    expect_noticed(
        "import sys; extra = sys.modules.get('hook')",
        lambda: mini.distribution("addon", "1", plugin="addon = hook:register"),
    )


@pytest.mark.parametrize("read", ["os.getenv('ANY_NAME')", "'ANY_NAME' in os.environ or None"])
def test_any_variable_that_the_engine_reads(mini, expect_noticed, read):
    expect_noticed(f"import os; extra = {read}", lambda: mini.environment.update(ANY_NAME="1"))


def test_variables_that_are_only_copied_or_name_the_user_do_not_count(mini):
    reads = "os.environ.copy(), dict(os.environ), list(os.environ.items()), os.getenv('USER')"
    mini.model("llama", f"import os; {reads}")
    eventually(lambda: has_extra(mini, OTHER="1")[1])
    assert has_extra(mini, OTHER="2", USER="someone")[1]


def test_shells_with_different_variables_each_keep_their_entry(mini):
    versions = ("3.11", "3.12", "3.13")
    for version in versions:
        eventually(lambda version=version: has_extra(mini, PYENV_VERSION=version)[1])
    assert all(has_extra(mini, PYENV_VERSION=version)[1] for version in versions * 2)


def flip_link(folder):
    (folder / "next").symlink_to("new")
    (folder / "next").rename(folder / "current")


def move_folder(folder):
    (folder / "old").rename(folder / "retired")
    (folder / "new").rename(folder / "old")


@pytest.mark.parametrize("swap", [flip_link, move_folder])
def test_a_plugin_that_is_swapped_while_it_is_inspected(box, swap):
    wait = 'fclose(fopen("loading", "w")); while (access("swapped", F_OK)) usleep(1000);'
    for version, name, code in (("old", "Old", on_load(wait)), ("new", "New", "")):
        (box.root / version / "lib").mkdir(parents=True)
        box.plugin("libdemo", name, code).rename(box.root / version / "lib/libdemo.so")
    (box.root / "current").symlink_to("old")
    (box.root / "plugins/libdemo.so").symlink_to("../current/lib/libdemo.so")
    box.options = ["--plugin-dir", "plugins"]
    built = time.time()
    eventually(lambda: time.time() > built + 0.05)  # Files this young are read again anyway.

    with subprocess.Popen([ARCHREG, "list", *box.options], env=box.environment, cwd=box.root):
        eventually((box.root / "loading").exists)
        swap(box.root)
        box.write("swapped")
    assert box.json("query", "New")["status"] == "supported"


def test_every_folder_that_the_real_loader_searches_is_watched(box):
    def dependency(folder, value):
        return box.library(f"{folder}/libdep.so", f"int level = {value};", "-Wl,-soname=libdep.so")

    code = on_load("extern int level; if (level) exit(level);")
    flags = (dependency("last", 0), f"-Wl,-rpath=$ORIGIN/../lib/$PLATFORM:{box.root}/last")
    plugin = box.plugin("libexample", EXAMPLE, code, *flags)
    box.options = ["--plugin-file", plugin, "--experiment-budget", "0"]
    account = box.run("/bin/true", LD_DEBUG="libs", LD_PRELOAD=plugin).stderr
    searched = re.search(r"search path=(\S+)\s+\(RUNPATH", account)[1].split(":")
    folders = list(dict.fromkeys(each for each in searched if "/../lib/" in each))
    assert len(folders) > 1
    for folder in folders:
        os.makedirs(folder, exist_ok=True)
    # Each new copy comes earlier in the search than the one before it.
    for level, folder in enumerate(reversed(folders), 1):
        eventually(lambda: box.json("query", EXAMPLE)["results"][0]["cache"]["hit"])
        dependency(folder, level)
        assert box.json("query", EXAMPLE)["diagnosis"]["evidence"]["exit_code"] == level, folder
