"""Every broken launch of fix_cases_*.py gets a fix, which is followed to the letter."""

import importlib
from pathlib import Path

import pytest
from fix_cases import follow

TABLES = sorted(Path(__file__).parent.glob("fix_cases_*.py"))
CASES = [case for table in TABLES for case in importlib.import_module(table.stem).CASES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.engine}: {case.name}")
def test_a_broken_launch_gets_a_fix_that_starts(box, case, request):
    if case.known_miss:
        request.applymarker(pytest.mark.xfail(reason=case.known_miss, strict=True))
    diagnosis = follow(box, case)
    print(diagnosis["search"]["rehearsals"], diagnosis["remedy"], *diagnosis["fix"]["costs"])
