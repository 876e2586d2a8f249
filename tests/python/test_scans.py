"""In a scan, each module gets the answer that it would get alone."""

import random

import pytest
from harness import without_cache

MODULES = {
    "plain": "",
    "fails": "import absent",
    "exits": "raise SystemExit(0)",
    "vanishes": "import os\nended = os._exit(0)",
    "crashes": "import os\nended = os.abort()",
    "patches": "from .base import Base\nBase.supports_pp = False",
    "calls": "from .base import Base\nsetattr(Base, 'supports_pp', False)",
    "fakes": "import sys\nsys.modules['absent'] = sys",
    "hasahelper": "import meddler",
    "readsvariable": "import os\nassert 'MEDDLED' not in os.environ",
}


@pytest.fixture
def one_job(mini):
    mini.options += ["--jobs", "1", "--experiment-budget", "0"]
    return mini


def outcome(answer):
    result = without_cache(answer["results"][0])
    return result["status"], result["capabilities"], (result["diagnosis"] or {}).get("cause")


# What a helper leaves behind without a trace in its own statements, and a line that needs it.
LEANINGS = {
    "decorator": ("import table\n@table.add\ndef entry(): pass", "import table\ntable.ALL[0]"),
    "patch": ("import table\ntable.LATE = 1", "from table import LATE"),
    "submodule": ("import package.inner", "import package\npackage.inner"),
}


@pytest.mark.parametrize("users", ["a", "abcd"], ids=["one", "many"])
@pytest.mark.parametrize("leaning", LEANINGS)
def test_a_module_that_leans_on_anothers_import_fails_as_it_does_alone(one_job, leaning, users):
    helper, need = LEANINGS[leaning]
    one_job.write(one_job.site / "table.py", "ALL = []\nadd = ALL.append")
    one_job.write(one_job.site / "package/__init__.py")
    one_job.write(one_job.site / "package/inner.py")
    one_job.write(one_job.site / "helper.py", helper)
    for name in users:
        one_job.model(name, "import helper")
    one_job.model("z", need)
    answers = one_job.json("list")["architectures"]
    assert [each["architecture"] for each in answers if each["status"] != "supported"] == [
        "ZForCausalLM"
    ]
    assert one_job.json("query", "ZForCausalLM", "--refresh")["status"] == "failed"


def test_what_modules_share_is_imported_once(one_job):
    one_job.write(one_job.site / "helper.py", "open('imported', 'a').write('x')")
    for name in "abcdef":
        one_job.model(name, "import helper")
    assert len(one_job.json("list")["architectures"]) == 8
    assert (one_job.root / "imported").read_text() == "x"


@pytest.mark.parametrize("seed", range(2))
def test_no_module_changes_anothers_answer(one_job, seed):
    one_job.write(one_job.site / "meddler.py", "import os\nos.environ['MEDDLED'] = '1'")
    kinds = random.Random(seed).sample([*MODULES] * 2, 2 * len(MODULES))
    names = {f"{chr(97 + index)}{kind}": kind for index, kind in enumerate(kinds)}
    for name, kind in names.items():
        one_job.model(name, MODULES[kind])
    listed = {each["architecture"]: each for each in one_job.json("list")["architectures"]}
    for name in names:
        architecture = f"{name.title()}ForCausalLM"
        alone = one_job.json("query", architecture, "--refresh")
        assert outcome(listed[architecture]) == outcome(alone), name


def test_each_module_has_the_whole_deadline(one_job):
    for name in "abc":
        one_job.model(name, "import time\nslept = time.sleep(0.8)")
    one_job.model("d", "import time\nslept = time.sleep(99)")
    answers = one_job.json("list", "--timeout", "2")["architectures"]
    causes = [(each["diagnosis"] or {}).get("cause") for each in answers]
    assert causes == [None, None, None, "timeout", None, None]


@pytest.mark.parametrize("options", [(), ("--refresh",)])
def test_a_warmed_cache_has_the_names_that_are_served_indirectly(mini, options):
    assert mini.text("cache", "warm", *options).returncode == 0
    assert mini.json("list")["plugins"][0]["cache"]["hit"]
    [result] = mini.json("query", "LlamaForRewardModel")["results"]
    assert (result["via"], result["cache"]["hit"]) == ("suffix_rule", True)
