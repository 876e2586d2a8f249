"""A bare org/model in a launch means what it means to the engine."""

import json

import pytest
from model_files import llama
from rose_models import TENSORS, check, model, rehearsal_of

SNAPSHOT = ".cache/huggingface/hub/models--org--rose/snapshots/main"
MISSHAPEN = TENSORS | {"mlp.weight": [3, 3]}


@pytest.fixture
def rose(orchid, hub):
    """Its branch `bad` has a tokenizer that cannot be read."""
    repository = hub.add("org/rose", orchid.root / model(orchid))
    repository.revisions["bad"] = orchid.root / model(orchid, "bad")
    orchid.write("bad/tokenizer.json", "{")
    return repository


def launch(box, *words, **variables):
    return check(box, "--", "orchid", "serve", *words, **variables)


def failed_stages(answer):
    return [name for name, state in rehearsal_of(answer)["stages"].items() if state == "failed"]


def test_it_is_fetched_in_the_format_that_the_engine_loads(orchid, hub, rose):
    orchid.write("rose/m-Q4_K_M.gguf", llama())
    code, answer = launch(orchid, "org/rose")
    assert (code, answer["model"]["commit"]) == (0, rose.commit("main"))
    assert not any(".gguf" in each.path for each in hub.requests)
    hub.requests.clear()
    assert launch(orchid, "org/rose")[1]["results"][0]["cache"]["hit"] and len(hub.requests) == 1


def test_a_whole_download_comes_first_with_its_damage(orchid, hub, rose):
    model(orchid, SNAPSHOT)
    assert launch(orchid, "org/rose")[0] == 0
    path = orchid.root / SNAPSHOT / "rose.safetensors"
    path.write_bytes(path.read_bytes()[:-1])
    assert launch(orchid, "org/rose")[1]["diagnosis"]["cause"] == "incomplete_model"
    assert not hub.requests


def test_the_rest_of_a_download_is_fetched_unless_the_engine_is_offline(orchid, hub, rose):
    model(orchid, SNAPSHOT, shapes=None)
    answer = launch(orchid, "org/rose", HF_HUB_OFFLINE="1")[1]
    assert (answer["diagnosis"]["cause"], hub.requests) == ("missing_file", [])
    code, answer = launch(orchid, "org/rose")
    assert (code, answer["model"]["path"]) == (0, "hf://org/rose")


@pytest.mark.parametrize(
    ("words", "failed"),
    [
        ("org/rose --revision bad", ["tokenizer"]),
        ("org/rose --tokenizer-revision bad", ["tokenizer"]),
        ("org/rose --revision bad --tokenizer-revision main", []),
        ("org/rose --revision bad --tokenizer org/rose", ["tokenizer"]),
        ("bad --tokenizer=org/rose", []),
        ("rose --tokenizer org/rose --revision bad", ["tokenizer"]),
    ],
)
def test_the_tokenizer_has_its_own_revision_or_the_models(orchid, rose, words, failed):
    code, answer = launch(orchid, *words.split())
    assert (code == 0, failed_stages(answer)) == (not failed, failed)


def test_a_tokenizers_weights_are_not_fetched(orchid, hub, rose):
    assert launch(orchid, "rose", "--tokenizer", "org/rose")[0] == 0
    assert hub.requests and not any("safetensors" in each.path for each in hub.requests)


def test_a_draft_in_json_is_judged_at_its_revision(orchid, hub, rose):
    draft = hub.add("org/draft", orchid.root / "rose")
    draft.revisions["v2"] = orchid.root / model(orchid, "odd", MISSHAPEN)
    assert launch(orchid, "org/rose", "--draft", '{"model": "org/draft"}')[0] == 0
    answer = launch(orchid, "org/rose", "--draft", '{"model": "org/draft", "revision": "v2"}')[1]
    assert answer["diagnosis"]["cause"] == "weights_mismatch"
    assert str(orchid.root / "tmp") not in json.dumps(answer)


def test_a_repository_is_fetched_once_however_often_a_launch_names_it(orchid, hub, rose):
    hub.add("org/draft", orchid.root / "rose")
    drafts = ["--draft", '{"model": "org/draft"}'] * 3
    assert launch(orchid, "org/rose", "--tokenizer", "org/rose", *drafts)[0] == 0
    assert sum("/revision/" in each.path for each in hub.requests) == 2


def test_only_a_launch_goes_online_and_only_for_options_that_name_repositories(orchid, hub, rose):
    check(orchid, "rose", "--", "--tokenizer", "org/rose")
    assert launch(orchid, "rose", "--api-key", "some/secret")[0] == 0
    assert not hub.requests


def test_trusted_code_comes_from_its_own_revision(orchid, hub, rose):
    auto_map = {"AutoConfig": "own.Config"}
    model(orchid, auto_map=auto_map, outside=str(orchid.root / "written"), port=0)
    adapter = orchid.root / "adapters/orchid/adapter.py"
    adapter.write_text(
        adapter.read_text().replace("known_args(arguments)", "known_args(arguments[1:])")
    )
    orchid.write("rose/own.py", "the main")
    orchid.write("bad/own.py", "the code")
    words = ["orchid", "serve", "org/rose", "--trust-remote-code", "--code-revision", "bad"]
    answer = check(orchid, "--trust-remote-code", "--", *words)[1]
    seen = json.loads(rehearsal_of(answer)["reasons"]["tokenizer"])
    assert bytes.fromhex(seen["files"]["own.py"]) == b"the code"


@pytest.mark.parametrize(
    ("words", "variables", "culprit", "told"),
    [
        ("org/tulip", {}, "org/tulip", "does not exist"),
        ("org/gated", {}, "org/gated", "gated"),
        ("org/ggufs", {}, "org/ggufs", "only GGUFs"),
        ("org/ggufs:Q4_K_M", {}, "org/ggufs", "asks for a GGUF"),
        ("org/rose --revision v9", {}, "org/rose", "no revision 'v9'"),
        ("org/rose --revision ../x", {}, "org/rose", "is no revision"),
        ("org/rose --tokenizer org/gated", {}, "org/gated", "gated"),
        ("org/rose", {"HF_HUB_OFFLINE": "1"}, "org/rose", "HF_HUB_OFFLINE"),
        ("org/rose", {"ORCHID_USE_OTHER_HUB": "true"}, "org/rose", "another hub"),
        ("org/down", {}, "org/down", "HTTP 503"),
    ],
)
def test_what_cannot_be_reached_is_not_judged(orchid, hub, rose, words, variables, culprit, told):
    hub.add("org/gated", orchid.root / "rose", token="secret-token", is_gated=True)
    hub.add("org/ggufs", orchid.write("ggufs/m-Q4_K_M.gguf", llama()).parent)
    hub.interfere = lambda asked: "org/down" in asked.path and asked.reply(503)
    code, answer = launch(orchid, *words.split(), **variables)
    assert (code, answer["verdict"], answer["status"]) == (3, "not_judged", "undetermined")
    assert answer["diagnosis"]["culprit"] == culprit and told in answer["diagnosis"]["summary"]
    assert not (variables and hub.requests)


def test_a_model_that_is_named_many_times_is_fetched_and_digested_once(orchid, hub, rose):
    assert check(orchid, "--trace", "trace", *["hf://org/rose"] * 30)[0] == 0
    assert sum("/revision/" in each.path for each in hub.requests) == 1
    assert (orchid.root / "trace").read_text().count('"digest') == 1
