import pytest
from broken_launches import TRANSFORMERS, VLLM, assert_named
from more_launches import MORE
from rarer_launches import RARER


@pytest.mark.parametrize(
    "launch", TRANSFORMERS[5:] + VLLM + MORE + RARER, ids=lambda launch: launch.name
)
def test_run_and_explain_name_the_cause(box, launch):
    assert_named(box, launch)
