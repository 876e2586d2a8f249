"""Whether a fork of one import may stand for an import on another GPU, or with other variables."""

import json
import sys

import pytest
from harness import SOURCE

# It imports the engine on a T4, and prints its value for an H100 with ROSE_NEW=1.
SCRIPT = """
import json, os, sys, types
from archreg_worker import gpus
from archreg_worker.import_questions import NeedsOwnImportError, questions
from archreg_worker.setups import Setup
from archreg_worker.variables import VariableReads

def launch(capability, variables=()):
    hardware = gpus.Hardware(gpus.Gpu("GPU", capability, 1 << 34), True, None, None)
    return types.SimpleNamespace(hardware=hardware, variables=variables)

reads, first = VariableReads(), launch((7, 5))
reads.watch()
gpus.choose_gpu(first.hardware, types.SimpleNamespace(send=lambda *_: None))
questions.is_importing = True
import rose
questions.is_importing = False
engine = types.SimpleNamespace(own_variables=["ROSE_"], values_read_late=["LATE"])
try:
    Setup(first, engine, "rose", reads).change_to(launch((9, 0), [("ROSE_NEW", "1")]))
    print(json.dumps(rose.value()))
except NeedsOwnImportError:
    print('"own import"')
"""
PRELUDE = """import functools, os
from archreg_worker.gpus import present_gpu
def major(): return present_gpu().capability[0]
def value(): return LATE
"""
OWN = "own import"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("def value(): return [major(), os.environ['ROSE_NEW']]", [9, "1"]),
        ("LATE = major()", 9),
        ("LATE = SAME = major()", OWN),
        ("SAME = major() > 5\nLATE = 1", 1),
        ("EARLY = major()", OWN),
        ("LATE = major()\nDERIVED = LATE + 1", OWN),
        ("LATE = major()\nLATE = 0", OWN),
        ("if major() > 8:\n    LATE = 1", OWN),
        ("@functools.cache\ndef kept(): return major()\nLATE = kept()", OWN),
        ("seen = []\ndef keep(): seen.append(major())\nLATE = keep()", OWN),
        ("LATE = os.environ.get('ROSE_NEW')", OWN),
        ("LATE = sorted(os.environ)", OWN),
        ("LATE = major() > 8 and 'ROSE_NEW' in os.environ", OWN),
    ],
)
def test_a_fork_gives_what_a_fresh_import_would_or_declines(box, source, value):
    box.write("rose.py", f"{PRELUDE}{source}\n")
    worker = SOURCE / "inspector/worker/python"
    finished = box.run(sys.executable, "-B", "-c", SCRIPT, PYTHONPATH=worker)
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == value
