"""Real launches that fail quickly. extended_launches.py has the rest."""

import pytest
from broken_launches import LLAMA_CPP, TRANSFORMERS, assert_named


@pytest.mark.parametrize("launch", LLAMA_CPP + TRANSFORMERS[:5], ids=lambda launch: launch.name)
def test_run_and_explain_name_the_cause(box, launch):
    assert_named(box, launch)
