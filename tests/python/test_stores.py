"""Models in Ollama's store and llama.cpp's caches, and libllama inside other programs."""

import hashlib
import json
import shutil
import sys

import pytest
from harness import ARCHREG, SOURCE, installed_engine
from model_files import gguf, llama
from rose_models import rehearsal_of

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_cases import start_server
from oracle.gguf_families import MAKERS

COMMIT = "a" * 40
LAYER = "application/vnd.ollama.image."


def pull(box, store, path, content):
    digest = hashlib.sha256(content).hexdigest()
    layers = [
        {"mediaType": f"{LAYER}template", "digest": f"sha256:{'0' * 64}"},
        {"mediaType": f"{LAYER}model", "digest": f"sha256:{digest}", "size": len(content)},
    ]
    box.write(f"{store}/manifests/{path}", json.dumps({"schemaVersion": 2, "layers": layers}))
    return box.write(f"{store}/blobs/sha256-{digest}", content)


def cache(box, folder, files):
    """Writes org/model as the hub's clients do, and gives its snapshot."""
    repository = box.write(f"{folder}/models--org--model/refs/main", COMMIT).parents[1]
    for name, content in files.items():
        blob = box.write(repository / "blobs" / hashlib.sha256(content).hexdigest(), content)
        link = repository / "snapshots" / COMMIT / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(blob)
    return repository / "snapshots" / COMMIT


@pytest.fixture
def named(box):
    box.use_gguf_plugin()
    return box


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("rose", "registry.ollama.ai/library/rose/latest"),
        ("Rose:7B", "registry.ollama.ai/library/rose/7b"),
        ("me/rose:q4", "registry.ollama.ai/me/rose/q4"),
        ("hf.co/org/Rose-GGUF:Q8_0", "hf.co/org/Rose-GGUF/Q8_0"),
    ],
)
def test_ollamas_names_lead_to_their_blobs(named, name, path):
    for store, variables in ((".ollama/models", {}), ("elsewhere", {"OLLAMA_MODELS": "elsewhere"})):
        blob = pull(named, store, path, llama())
        answer = named.json("check", f"ollama://{name}", **variables)
        assert (answer["status"], answer["model"]["path"]) == ("supported", str(blob))


def test_what_ollama_lacks_is_told(named):
    named.environment["OLLAMA_MODELS"] = "store"
    blob = pull(named, "store", "registry.ollama.ai/library/rose/7b", llama())
    for name, told in (
        ("rose", "its tags there are 7b"),
        ("rosa:7b", "did you mean 'rose'"),
        ("tulip", "ollama pull tulip"),
        ("../rose:7b", "expected ollama://"),
    ):
        finished = named.text("check", f"ollama://{name}")
        assert finished.returncode == 2 and told in finished.stderr
    manifest = named.root / "store/manifests/registry.ollama.ai/library/rose/7b"
    for damage in (
        lambda: blob.write_bytes(llama()[:-9]),
        blob.unlink,
        lambda: manifest.write_text(manifest.read_text().replace("sha256:", "sha256:../")),
        lambda: manifest.write_text("{"),
    ):
        damage()
        diagnosis = named.json("check", "ollama://rose:7b")["diagnosis"]
        assert diagnosis["cause"] == "incomplete_model" and "ollama pull" in diagnosis["remedy"]


def test_a_header_tells_a_model_from_a_projector(named):
    named.write("folder/a-mmproj.gguf", gguf({"general.architecture": "clip"}))
    path = named.write("folder/m-imatrix-Q4.gguf", llama())
    answer = named.json("check", "folder")
    assert (answer["status"], answer["model"]["path"]) == ("supported", str(path))


def test_several_cached_ggufs_need_a_choice(named):
    cache(named, ".cache/huggingface/hub", {"m-BF16.gguf": llama(), "m-F16.gguf": llama(tensors=2)})
    assert "one of BF16, F16" in named.json("check", "org/model")["error"]
    assert named.json("check", "org/model:f16")["model"]["path"].endswith("/m-F16.gguf")
    next(named.root.rglob("m-F16.gguf")).unlink()
    assert "no GGUF of f16" in named.json("check", "org/model:f16")["error"]


def in_subfolder(box, sound):
    cache(box, ".cache/huggingface/hub", {"Q4_K_M/m-Q4_K_M.gguf": sound})
    return 9222, "org/model"


def by_quant(box, sound):
    cache(box, ".cache/huggingface/hub", {"m-Q4_K_M.gguf": llama(), "m-Q8_0.gguf": sound})
    return 9222, "org/model:Q8_0"


def by_usual_quant(box, sound):
    cache(box, ".cache/huggingface/hub", {"m-Q4_K_M.gguf": sound, "m-Q2_K.gguf": llama()})
    return 9222, "org/model"


def by_second_quant(box, sound):
    files = {"m-Q2_K.gguf": llama(), "m-Q4_0.gguf": llama(), "m-Q8_0.gguf": sound}
    cache(box, ".cache/huggingface/hub", files)
    return 9222, "org/model"


def by_end_of_word(box, sound):
    cache(box, ".cache/huggingface/hub", {"m-BF16.gguf": sound})
    return 9222, "org/model:F16"


def in_own_cache(box, sound):
    box.environment["LLAMA_CACHE"] = str(box.root / "own")
    cache(box, "own", {"m.gguf": sound})
    return 9222, "org/model"


def in_flat_cache(box, sound):
    box.environment["LLAMA_CACHE"] = str(box.root / "own")
    box.write("own/org_model_m.gguf", sound)
    box.write("own/manifest=org_model=latest.json", '{"ggufFile":{"rfilename":"m.gguf"}}')
    return 6191, "org/model"


@pytest.mark.parametrize(
    "store",
    [
        in_subfolder,
        by_quant,
        by_usual_quant,
        by_second_quant,
        by_end_of_word,
        in_own_cache,
        in_flat_cache,
    ],
)
def test_a_cached_gguf_is_the_one_that_llama_cpp_loads(box, store):
    build, name = store(box, MAKERS["llama"]().write(box.root / "sound").read_bytes())
    prefix = installed_engine(f"llama.cpp-{build}")
    arguments = ["--offline", "-hf", name]
    has_started, log = start_server(prefix, arguments, box.environment, whole_log=True)
    assert has_started, log
    launch = box.run(ARCHREG, "check", "--json", "--", prefix / "bin/llama-server", *arguments)
    answer = json.loads(launch.stdout)
    assert set(rehearsal_of(answer)["stages"].values()) == {"passed"}
    assert answer["model"]["path"] in log


def copy_libllama(folder, name="libllama.so"):
    libraries = installed_engine("llama.cpp-9222") / "lib"
    folder.mkdir(parents=True)
    for library in libraries.iterdir():
        if not library.name.startswith("libllama"):
            (folder / library.name).symlink_to(library)
    return shutil.copy(libraries / "libllama.so", folder / name)


@pytest.mark.parametrize("name", ["libllama.so.1", "libllama.so.0.0.1"])
def test_a_library_is_found_under_its_version_alone(box, name):
    library = copy_libllama(box.root / "prefix/lib", name)
    [result] = box.json("query", "llama", "--engine", "llama.cpp=prefix")["results"]
    assert (result["status"], result["path"]) == ("supported", str(library))


@pytest.mark.parametrize(
    ("program", "folder"),
    [("ollama", "lib/ollama"), ("python3", "lib/python3.12/site-packages/llama_cpp/lib")],
)
def test_libllama_is_found_inside_the_programs_that_bundle_it(box, program, folder):
    box.write(f"prefix/bin/{program}").chmod(0o755)
    box.environment["PATH"] = str(box.root / "prefix/bin")
    assert box.json("list")["plugins"] == []
    library = copy_libllama(box.root / "prefix" / folder)
    [result] = box.json("query", "llama")["results"]
    assert (result["status"], result["path"]) == ("supported", str(library))
