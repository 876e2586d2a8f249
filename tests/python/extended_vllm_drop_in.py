"""The vLLM drop-in, where a test must wait out a deadline that allows for vLLM's import."""

from slow_vllm import before_llama, configure, real_sandbox


def test_a_hang_ends_with_its_cause(tmp_path):
    real = real_sandbox(tmp_path)
    before_llama(real, "time.sleep(1000)")
    finished = configure(real, ARCHREG_TIMEOUT="60", ARCHREG_EXPERIMENT_BUDGET="0")
    assert "could not be inspected (timeout)" in finished.stderr
    assert "sitecustomize.py" in finished.stderr
