"""Models in Ollama's store, laid out as Ollama 0.40 writes it, and started as it starts them."""

import hashlib
import json
import shutil
import sys

import pytest
from harness import SOURCE
from model_files import llama as named_llama
from rose_models import rehearsal_of

sys.path.insert(0, str(SOURCE / "tests"))
from oracle.gguf_families import MAKERS, WIDTH
from oracle.gguf_files import Tensor
from oracle.gguf_parts import lora_for, projector

STORE = ".ollama/models"
LIST = "application/vnd.ollama.manifest.list.v2+json"
llama = MAKERS["llama"]


def blob(box, content):
    if not isinstance(content, bytes):
        content = (
            json.dumps(content).encode() if isinstance(content, dict) else bytes_of(box, content)
        )
    digest = hashlib.sha256(content).hexdigest()
    box.write(f"{STORE}/blobs/sha256-{digest}", content)
    return f"sha256:{digest}"


def bytes_of(box, model):
    return model.write(box.root / "made.gguf").read_bytes()


def path_of(box, digest):
    return box.root / STORE / "blobs" / digest.replace(":", "-")


def manifest(box, config=None, **layers):
    return {
        "schemaVersion": 2,
        "config": {"digest": blob(box, config or {"model_format": "gguf"})},
        "layers": [
            {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": blob(box, content)}
            for kind, contents in layers.items()
            for content in (contents if isinstance(contents, list) else [contents])
        ],
    }


def link(box, document, name="ollama.com/library/rose/latest"):
    path = box.root / STORE / "manifests-v2" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(f"../../../../blobs/{path_of(box, blob(box, document)).name}")
    return path


def started(build, *options, variables=None, **layers):
    link(build.box, manifest(build.box, **layers))
    return build.answer("ollama://rose", *options, **(variables or {}))


def shards_of(box, model):
    model.parts = 3
    model.write(box.root / "part.gguf")
    return [path.read_bytes() for path in sorted(box.root.glob("part-*.gguf"))]


@pytest.fixture
def named(box):
    box.use_gguf_plugin()
    return box


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("Rose", "ollama.com/library/rose/latest"),
        ("registry.ollama.ai/me/rose:q4", "ollama.com/me/rose/q4"),
        ("localhost:5000/me/rose", "localhost%3A5000/me/rose/latest"),
    ],
)
def test_a_created_model_is_found_by_its_link(named, name, path):
    link(named, manifest(named, model=named_llama()), path)
    answer = named.json("check", f"ollama://{name}")
    model = path_of(named, blob(named, named_llama()))
    assert (answer["status"], answer["model"]["path"]) == ("supported", str(model))


def test_the_older_tree_stands_in_for_a_link_that_leads_nowhere(named):
    older, newer = (manifest(named, model=named_llama(tensors=count)) for count in (1, 2))
    path = link(named, newer)
    old_path = f"{STORE}/manifests/registry.ollama.ai/library/rose/latest"
    named.write(old_path, json.dumps(older))
    for document in (newer, older):
        model = path_of(named, document["layers"][0]["digest"])
        assert named.json("check", "ollama://rose")["model"]["path"] == str(model)
        path.resolve().unlink(missing_ok=True)
    (named.root / old_path).unlink()
    assert named.json("check", "ollama://rose")["diagnosis"]["cause"] == "incomplete_model"


def test_of_a_list_the_first_runner_that_was_pulled_is_taken(named):
    forms = {
        "mlx": manifest(named, tensor=b"safetensors"),
        "ggml": manifest(named, model=named_llama(tensors=1)),
        "llamacpp": manifest(named, model=named_llama(tensors=2)),
    }
    children = [{"runner": runner, "digest": blob(named, form)} for runner, form in forms.items()]
    link(named, {"mediaType": LIST, "manifests": children})
    for runner in ("llamacpp", "ggml"):
        model = path_of(named, forms[runner]["layers"][0]["digest"])
        assert named.json("check", "ollama://rose")["model"]["path"] == str(model)
        path_of(named, blob(named, forms[runner])).unlink()
    answer = named.json("check", "ollama://rose")
    assert answer["verdict"] == "not_judged" and "safetensors" in answer["diagnosis"]["summary"]
    path_of(named, blob(named, forms["mlx"])).unlink()
    assert named.json("check", "ollama://rose")["diagnosis"]["cause"] == "incomplete_model"
    link(named, {"mediaType": LIST, "manifests": [forms["ggml"] | {"runner": "ggml"}]})
    assert named.json("check", "ollama://rose")["status"] == "supported"


def test_only_a_model_with_a_remote_host_is_called_a_cloud_model(named):
    link(named, manifest(named, {"remote_host": "https://cloud.test"}))
    assert (
        "a cloud model that runs on https://cloud.test"
        in named.json("check", "ollama://rose")["error"]
    )
    link(named, manifest(named))
    assert "lists no weights" in named.json("check", "ollama://rose")["diagnosis"]["summary"]


@pytest.mark.parametrize(
    "document",
    [{"layers": 5}, {"layers": [5, None]}, {"mediaType": LIST, "manifests": [{"runner": "ggml"}]}],
)
def test_a_manifest_of_another_shape_is_incomplete(named, document):
    link(named, document)
    assert named.json("check", "ollama://rose")["diagnosis"]["cause"] == "incomplete_model"


@pytest.mark.parametrize("kind", ["projector", "adapter", "draft"])
def test_a_junk_layer_is_named(named, kind):
    link(named, manifest(named, model=named_llama(), **{kind: b"junk" * 99}))
    diagnosis = named.json("check", "ollama://rose")["diagnosis"]
    assert diagnosis["culprit"] == str(path_of(named, blob(named, b"junk" * 99)))
    assert diagnosis["cause"] == "incomplete_model" and kind in diagnosis["summary"]


def test_further_model_layers_are_shards(newer):
    model = llama()
    shards = shards_of(newer.box, model)
    assert started(newer, model=shards)["verdict"] == "starts"
    for unsound in (shards[:2], shards[:1], [shards[0], shards[2], shards[1]]):
        assert started(newer, model=unsound)["diagnosis"]["cause"] == "incomplete_model"
    model.tensors[5].shape = (WIDTH, 32)
    answer = started(newer, model=shards_of(newer.box, model))
    assert model.tensors[5].name in answer["diagnosis"]["summary"]


def test_the_projector_and_adapters_are_rehearsed(build):
    model, wide = llama(), llama()
    wide.tensor("blk.0.attn_q.weight").shape = (2 * WIDTH, WIDTH)
    loras = [lora_for(each, each.tensor("blk.0.attn_q.weight")) for each in (model, wide)]
    assert (
        started(build, model=model, projector=projector(), adapter=loras[0])["verdict"] == "starts"
    )
    for unfit in ({"projector": projector(text_width=2 * WIDTH)}, {"adapter": loras[1]}):
        answer = started(build, model=model, **unfit)
        assert (answer["verdict"], answer["diagnosis"]["cause"]) == ("refused", "weights_mismatch")
        assert "fix" not in answer["diagnosis"]


def test_the_draft_is_rehearsed_or_said_not_to_be(newer, older):
    broken = llama()
    broken.tensors.pop()
    assert "draft" in started(newer, model=llama(), draft=broken)["diagnosis"]["summary"]
    unused = {"draft_num_predict": 0}
    assert started(newer, model=llama(), draft=broken, params=unused)["verdict"] == "starts"
    split = shards_of(newer.box, llama())
    assert started(newer, model=llama(), draft=split)["verdict"] == "not_judged"
    answer = started(older, model=llama(), draft=llama())
    assert answer["verdict"] == "not_judged" and "lacks an option" in answer["diagnosis"]["summary"]


@pytest.mark.parametrize(
    ("options", "variables", "params", "context"),
    [
        ("", {}, {}, 4096),
        ("--device L4", {}, {}, 4096),
        ("--device L4 --devices 2", {}, {}, 32768),
        ("--device H100", {}, {}, 65536),
        ("--device H100", {"OLLAMA_CONTEXT_LENGTH": "8192"}, {}, 8192),
        ("", {"OLLAMA_CONTEXT_LENGTH": 8192, "OLLAMA_NUM_PARALLEL": 2}, {"num_ctx": 1024}, 2048),
        ("-- -c 512", {}, {"num_ctx": 1024}, 512),
    ],
)
def test_the_context_is_the_one_that_ollama_would_ask_for(
    newer, options, variables, params, context
):
    model = llama()
    model.keys[model.key("context_length")] = 65536
    answer = started(newer, *options.split(), variables=variables, model=model, params=params)
    assert rehearsal_of(answer)["memory"]["context_length"] == context


def test_a_template_that_ollama_does_not_use_is_not_held_against_the_model(build):
    model = llama()
    model.keys["tokenizer.chat_template"] = "{% if"
    assert started(build, model=model)["diagnosis"]["cause"] == "invalid_template"
    for renders in ({"template": b"{{ .Prompt }}"}, {"config": {"renderer": "rose"}}):
        answer = started(build, model=model, **renders)
        assert answer["verdict"] == "starts"
        assert "Ollama renders" in rehearsal_of(answer)["reasons"]["serving"]


def in_ollamas_form(architecture):
    model = MAKERS["gemma3"]()
    model.tensors.append(Tensor("v.patch_embedding.weight", (WIDTH,)))
    model.keys["general.architecture"] = architecture
    return model


@pytest.mark.parametrize("architecture", ["gemma3", "gptoss"])
def test_a_stock_builds_refusal_of_ollamas_form_is_not_the_models_fault(newer, architecture):
    answer = started(newer, model=in_ollamas_form(architecture))
    assert (answer["verdict"], answer["status"]) == ("not_judged", "undetermined")
    assert "Ollama may run it" in answer["diagnosis"]["summary"]


def test_a_stock_server_that_is_launched_on_such_a_file_is_refused(newer):
    path = path_of(newer.box, blob(newer.box, in_ollamas_form("gemma3")))
    answer = newer.answer("--", "llama-server", "-m", path)
    assert answer["verdict"] == "refused" and "Ollama's" in answer["diagnosis"]["remedy"]


def test_a_refusal_by_the_build_inside_ollama_stands(alone):
    (alone.box.root / "lib").mkdir()
    alone.engine = (
        f"llama.cpp={shutil.move(alone.box.root / 'alone', alone.box.root / 'lib/ollama')}"
    )
    assert started(alone, model=in_ollamas_form("gemma3"))["verdict"] == "refused"


def test_what_cannot_hold_all_the_layers_says_so(newer):
    link(newer.box, manifest(newer.box, model=shards_of(newer.box, llama()), projector=projector()))
    planned = newer.box.text("fit", "ollama://rose", "--engine", newer.engine)
    assert planned.returncode == 2 and "shards" in planned.stderr
    with newer.box.daemon("--keep-warm", "--engine", newer.engine) as daemon:
        sent = newer.box.text("check", "ollama://rose", "--server", daemon.server)
    assert sent.returncode == 2 and "leave out --server" in sent.stderr


def test_an_old_projector_without_a_type_is_left_to_ollamas_build(newer):
    untyped = projector()
    del untyped.keys["clip.projector_type"]
    assert started(newer, model=llama(), projector=untyped)["verdict"] == "not_judged"
