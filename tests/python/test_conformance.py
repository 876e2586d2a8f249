"""tools/conformance, which must pass a sound adapter and catch a wrong one."""

from harness import ARCHREG, SOURCE, installed_engine

COMMAND = (SOURCE / "tools/conformance", "--archreg", ARCHREG)
PASSING_ALL = """
    from archreg_worker.engine import Description, Engine
    class Adapter(Engine):
        modules = {"LlamaForCausalLM": "json", "OrchidForCausalLM": "json"}
        def describe(self, name):
            return Description()
        def rehearse(self, rehearsal):
            for name in ("config", "tokenizer", "build", "weights"):
                with rehearsal.stage(name):
                    pass
    """


def test_a_real_engine_has_every_stage(box):
    finished = box.run(*COMMAND, f"llama.cpp={installed_engine('llama.cpp-9222')}")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert finished.stdout.endswith(" yes |" * 5 + "\n")


def test_a_version_with_other_internals_is_not_judged_and_not_wrong(mini):
    (mini.models / "registry.py").write_text("")
    finished = mini.run(*COMMAND, f"vllm={mini.python}")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert finished.stdout.endswith("| undetermined |" + " not judged |" * 4 + "\n")


def test_an_adapter_that_passes_everything_is_caught(orchid):
    orchid.write("adapters/orchid/adapter.py", PASSING_ALL)
    finished = orchid.run(*COMMAND, orchid.environment["ARCHREG_ENGINES"])
    assert finished.returncode == 1 and finished.stdout.count("Wrong:") == 5
