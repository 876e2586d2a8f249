"""Where no arguments can help vLLM, there is no fix. extended_fixes.py has those that get one."""

import pytest
from fix_cases import check
from fix_cases_vllm import HOPELESS


@pytest.mark.parametrize(("case", "cause"), HOPELESS, ids=[case.name for case, _ in HOPELESS])
def test_a_fault_of_the_files_gets_no_fix_and_no_further_rehearsal(box, case, cause):
    code, answer = check(box, case, case.model(box), case.arguments, **case.variables)
    diagnosis = answer["diagnosis"]
    assert (code != 0, diagnosis["cause"], diagnosis.get("fix")) == (True, cause, None)
    assert diagnosis.get("search", {"rehearsals": 0})["rehearsals"] == 0
