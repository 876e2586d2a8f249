"""The manual's links, code and sample outputs. extended_docs.py runs its commands."""

import re
import sys

import pytest
from doc_pages import PAGES, assert_shown, blocks
from harness import ARCHREG, BUILD, EXAMPLE, SOURCE

HEADERS = (f"-I{SOURCE}/plugins/include", f"-I{SOURCE}/client/include")


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", (SOURCE / page).read_text()):
            target = (SOURCE / page).parent / file if file else SOURCE / page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (
                page,
                file,
                anchor,
            )


@pytest.mark.parametrize(("language", "compiler"), [("c", "cc"), ("cpp", "c++")])
def test_the_librarys_samples_run(box, language, compiler):
    box.environment["ARCHREG_PLUGIN_DIRS"] = str(box.plugin("libllama", "LlamaForCausalLM").parent)
    box.environment["ARCHREG_ADAPTER_DIRS"] = str(SOURCE / "tests/python")
    box.environment["ARCHREG_ENGINES"] = f"moss={sys.executable}"  # `fit` needs an engine.
    model = box.write("llama/config.json", '{"architectures": ["LlamaForCausalLM"]}').parent
    [sample] = blocks("docs/library.md", language)
    includes, _, statements = sample.replace("/models/llama", str(model)).partition("\n\n")
    source = box.write(f"sample.{language}", f"{includes}\nint main() {{\n{statements}}}")
    library = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-larchreg")
    compiled = box.run(compiler, source, *HEADERS, *library)
    assert compiled.returncode == 0, compiled.stderr
    assert box.run("./a.out").returncode == 0


def test_the_sample_plugin_is_one(box):
    plugin = box.library("libmy.so", blocks("docs/plugins.md", "c")[0], *HEADERS)
    assert "MyForCausalLM" in box.text("inspect", plugin).stdout


def test_the_sample_adapter_is_one(box):
    box.write("adapters/orchid/engine.yaml", blocks("docs/adapters.md", "yaml")[0])
    box.write("adapters/orchid/errors.yaml", blocks("docs/adapters.md", "yaml")[1])
    box.write("adapters/orchid/adapter.py", "\n".join(blocks("docs/adapters.md", "python")))
    engine = """
        __version__, MODELS, REMOVED = "1", {"Rose": "orchid"}, {"Tulip": "0.9"}
        class Rose: supports_lora = True
        def configure(*_): raise ValueError("unrecognized arguments: --thorn")
        """
    box.environment["PYTHONPATH"] = str(box.write("lib/orchid.py", engine).parent)
    box.options = ["--adapter-dir", "adapters", "--engine", f"orchid={sys.executable}"]
    assert box.json("query", "Tulip")["diagnosis"]["cause"] == "removed"
    refusal = box.json("check", box.write("m/config.json", '{"architectures": ["Rose"]}').parent)
    assert refusal["diagnosis"]["culprit"] == "--thorn"


def test_the_sample_settings_and_snapshot_are_read(box):
    box.write("config.yaml", blocks("docs/settings.md", "yaml")[0])
    assert box.json("config", "--config", "config.yaml")["settings"]["timeout"] == 30
    snapshot = box.write("supported.json", blocks("docs/snapshots.md", "json")[0])
    assert box.json("diff", snapshot, snapshot)["changes"] == []


def sample_with(page, words):
    [sample] = (each for each in blocks(page, "") if words in each)
    return sample


def test_the_sample_of_a_proof_is_real(example):
    crash = "__attribute__((constructor)) void attach(void) { *(volatile int*)0 = 1; }"
    tracer = example.library("libtracer.so", crash)
    output = example.text("query", EXAMPLE, LD_PRELOAD=tracer).stdout
    without_offsets = re.sub(r"\+0x\w+", "", output.replace(str(example.root), "/opt"))
    assert_shown(re.sub(r"\+0x\w+", "", sample_with("README.md", "  proof ")), without_offsets)


def test_the_sample_of_a_log_is_real(box):
    command, _, shown = sample_with("README.md", "$ archreg explain").partition("\n")
    log = box.write(command.split()[-1], (SOURCE / "examples/failed-start.log").read_bytes())
    assert_shown(shown, box.run(ARCHREG, "explain", log).stdout)
