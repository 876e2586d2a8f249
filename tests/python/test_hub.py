"""`check hf://...`, against a hub on loopback."""

import contextlib
import math
import os
import ssl
import subprocess
import threading
import time
import zipfile
import zlib

import pytest
from harness import ARCHREG, program
from local_hub import LocalHub
from model_files import gguf, header_of, llama, shard
from rose_models import TENSORS, check, model, rehearsal_of

ROSE = "hf://org/rose"
TOKEN = "plain-token-1234"


@pytest.fixture
def rose(orchid, hub):
    return hub.add("org/rose", orchid.root / model(orchid))


def refusal(box, name=ROSE, **variables):
    """Trouble with a hub is never a verdict."""
    code, answer = check(box, name, **variables)
    assert answer.keys() == {"schema", "error"}, answer
    return code, answer["error"]


def test_a_model_on_a_hub_gets_the_verdict_of_its_folder(orchid, hub, rose):
    hub.add("org/odd", orchid.root / model(orchid, "odd", TENSORS | {"mlp.weight": [3, 3]}))
    for name, wanted in (("rose", 0), ("odd", 3)):
        (code, fetched), (_, local) = check(orchid, f"hf://org/{name}"), check(orchid, name)
        assert (code, rehearsal_of(fetched)) == (wanted, rehearsal_of(local))
    assert fetched["diagnosis"]["cause"] == "weights_mismatch"
    assert fetched["model"]["commit"] == hub.repositories["org/odd"].commit("main")
    assert not list((orchid.root / "tmp").iterdir())


def test_only_the_headers_of_weights_are_fetched(orchid, hub):
    shapes = {"mlp.weight": [1 << 20, 1 << 17]}
    folder = orchid.root / model(orchid, shapes=None, tensors=shapes)
    path = orchid.write(folder / "rose.safetensors", header_of(shapes))
    os.truncate(path, path.stat().st_size + math.prod(shapes["mlp.weight"]))
    for other in ("pytorch_model.bin", "model.onnx"):
        os.truncate(orchid.write(folder / other, b"\x80\x02"), 1 << 30)
    hub.add("org/rose", folder)
    code, answer = check(orchid, ROSE)
    assert (code, rehearsal_of(answer)["stages"]["weights"]) == (0, "passed")
    assert hub.bytes_sent() < 100_000


@pytest.fixture
def long_header(orchid, hub):
    """Its header takes two reads."""
    shapes = {f"layers.{number}.mlp.weight": [1, 1] for number in range(400)}
    hub.add("org/rose", orchid.root / model(orchid, shapes=shapes, tensors=shapes))


def hosts_asked_for(hub, name):
    return [each.host for each in hub.requests if name in each.path]


def test_one_signed_address_serves_every_range_of_a_file(orchid, hub, long_header):
    assert check(orchid, ROSE)[0] == 0
    assert hosts_asked_for(hub, "rose.safetensors") == ["hub", "files", "files"]


def test_a_gguf_with_a_real_tokenizer_is_resolved_once(box, hub):
    box.use_gguf_plugin()
    content = gguf({"general.architecture": "llama", "tokenizer.ggml.merges": "x" * (4 << 20)})
    box.write("ggufs/m.gguf", content)
    hub.add("org/m", box.root / "ggufs")
    assert box.json("check", "hf://org/m")["model"]["size_bytes"] == len(content)
    assert hosts_asked_for(hub, "m.gguf") == ["hub", "files", "files"]


@pytest.mark.parametrize(
    "interfere",
    [
        lambda asked: asked.command == "HEAD" and asked.reply(405),
        lambda asked: (
            asked.server.role == "files" and "Range" not in asked.path and asked.reply(403)
        ),
    ],
    ids=["no HEAD", "the address has expired"],
)
def test_without_a_lasting_address_each_range_is_resolved(orchid, hub, long_header, interfere):
    hub.interfere = interfere
    assert check(orchid, ROSE)[0] == 0
    assert hosts_asked_for(hub, "rose.safetensors")[-4:] == ["hub", "files"] * 2


def test_a_pickle_costs_few_requests_however_many_storages_it_has(orchid, hub):
    folder = orchid.root / model(orchid)
    with zipfile.ZipFile(folder / "pytorch_model.bin", "w") as archive:
        archive.writestr("m/data.pkl", "p" * 40_000)
        for number in range(300):
            archive.writestr(f"m/data/{number}", "v" * 20_000)
        archive.writestr("m/version", "3")
    hub.add("org/rose", folder)
    assert check(orchid, ROSE, "--save-skeleton", "saved")[0] == 0
    assert sum("pytorch_model.bin" in each.path and each.sent > 0 for each in hub.requests) <= 3
    assert hub.bytes_sent() < 120_000
    packed = zlib.decompress((orchid.root / "saved").read_bytes().partition(b"\n")[2])
    assert b"p" * 40_000 in packed and b"vv" not in packed


@pytest.mark.parametrize(
    ("name", "revision"),
    [
        ("hf://org/rose@v2", "v2"),
        ("hf://org/rose@refs/pr/1", "refs/pr/1"),
        ("{url}/org/rose", "main"),
        ("{url}/org/rose/?library=vllm#usage", "main"),
        ("{url}/org/rose/tree/v2", "v2"),
        ("{url}/org/rose/blob/refs%2Fpr%2F1/config.json", "refs/pr/1"),
        ("https://huggingface.co/org/rose/discussions/3", "main"),
    ],
)
def test_revisions_and_page_addresses(orchid, hub, rose, name, revision):
    for number, branch in enumerate(("v2", "refs/pr/1")):
        rose.revisions[branch] = orchid.root / model(orchid, f"branch-{number}")
    code, answer = check(orchid, name.format(url=hub.url))
    assert (code, answer["model"]["commit"]) == (0, rose.commit(revision))


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("hf://", "names no model"),
        ("hf://org/../rose", "names no model"),
        ("hf://datasets/org/rose", "not a model"),
        ("https://elsewhere.invalid/org/rose", "HF_ENDPOINT"),
        ("org/rose", "give hf://org/rose"),
    ],
)
def test_other_names_never_go_online(orchid, hub, rose, name, told):
    code, message = refusal(orchid, name)
    assert (code, hub.requests) == (2, []) and told in message


def test_a_commit_is_fetched_once_and_a_branch_is_asked_about_each_time(orchid, hub, rose):
    def requests_for(*words):
        hub.requests.clear()
        assert check(orchid, *words)[0] == 0
        return len(hub.requests)

    first = requests_for(ROSE)
    assert (requests_for(ROSE), requests_for(f"{ROSE}@{rose.commit('main')}")) == (1, 0)
    assert requests_for(ROSE, "--refresh") == first > 3
    for kept in (orchid.root / "cache").rglob("*.fetch"):
        kept.write_bytes(kept.read_bytes()[:-1] + b"?")
    assert requests_for(ROSE) == first
    model(orchid, activation="thorn")
    assert check(orchid, ROSE)[0] == 1


def test_offline_uses_what_was_kept(orchid, hub, rose):
    code, message = refusal(orchid, HF_HUB_OFFLINE="1")
    assert (code, hub.requests) == (2, []) and "HF_HUB_OFFLINE" in message
    assert check(orchid, ROSE, HF_HUB_OFFLINE="0")[0] == 0
    hub.requests.clear()
    assert (check(orchid, ROSE, HF_HUB_OFFLINE="yes")[0], hub.requests) == (0, [])


def test_the_token_goes_to_the_hub_alone(orchid, hub, rose):
    rose.token = TOKEN
    orchid.write("home/token", f"\ufeff{TOKEN}\r\n")
    for variables in (
        {"HF_TOKEN": TOKEN},
        {"HUGGING_FACE_HUB_TOKEN": TOKEN},
        {"HF_HOME": "home"},
        {"HF_TOKEN_PATH": "~/home/token"},
    ):
        finished = orchid.text("check", ROSE, "--refresh", "--verbose", **variables)
        assert finished.returncode == 0, finished.stderr
        assert TOKEN not in finished.stdout + finished.stderr
    seen = {(each.host, each.authorization) for each in hub.requests}
    assert seen == {("hub", f"Bearer {TOKEN}"), ("files", None)}
    kept = [path for path in (orchid.root / "cache").rglob("*") if path.is_file()]
    assert kept and not any(TOKEN.encode() in path.read_bytes() for path in kept)
    assert refusal(orchid, HF_HOME="home", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")[0] == 2


def test_a_hub_that_echoes_the_token_does_not_get_it_printed(orchid, hub, rose):
    orchid.write(".cache/huggingface/token", TOKEN)
    hub.interfere = lambda asked: asked.reply(403, X_Error_Message=f"\x1b[2J no {TOKEN}")
    finished = orchid.text("check", ROSE)
    assert finished.returncode == 2 and "403" in finished.stderr
    assert TOKEN not in finished.stderr and "\x1b" not in finished.stderr


@pytest.mark.parametrize(
    ("name", "is_gated", "token", "told"),
    [
        (ROSE, True, "", ["gated", "set HF_TOKEN"]),
        (ROSE, True, "another-token", ["gated", "the token in HF_TOKEN"]),
        (ROSE, False, "", ["private", "set HF_TOKEN"]),
        ("hf://org/tulip", False, TOKEN, ["does not exist"]),
        (f"{ROSE}@v9", False, TOKEN, ["no revision 'v9'"]),
        (f"{ROSE}/fp8", False, TOKEN, ["no folder 'fp8'"]),
        (f"{ROSE}:Q4_0", False, TOKEN, ["no GGUF"]),
    ],
)
def test_what_cannot_be_had_is_told(orchid, rose, name, is_gated, token, told):
    rose.token, rose.is_gated = TOKEN, is_gated
    code, message = refusal(orchid, name, HF_TOKEN=token)
    assert code == 2 and all(each in message for each in told), message


@pytest.mark.parametrize("headers", [{"Retry_After": 1}, {"RateLimit": '"api";r=0;t=0'}])
def test_a_rate_limit_is_waited_out_as_told(orchid, hub, rose, headers):
    times = []

    def limit_first(asked):
        times.append(time.monotonic())
        return len(times) == 1 and asked.reply(429, **headers)

    hub.interfere = limit_first
    assert check(orchid, ROSE, "--hub-patience", "1")[0] == 0 and times[1] - times[0] >= 1


def test_a_whole_window_of_the_rate_limit_is_waited_for_and_not_in_silence(orchid, hub, rose):
    hub.interfere = lambda asked: asked.reply(429, RateLimit='"api";r=0;t=300')
    del orchid.environment["ARCHREG_HUB_PATIENCE"]
    options = {"env": orchid.environment, "cwd": orchid.root, "stderr": subprocess.PIPE}
    with subprocess.Popen([ARCHREG, "check", ROSE], **options) as process:
        notice, is_waiting = process.stderr.readline(), process.poll() is None
        process.terminate()
    assert b"waiting 301 s, as the hub asks" in notice and is_waiting


def test_a_short_outage_is_waited_out(orchid, hub, rose):
    with contextlib.closing(LocalHub(is_listening=False)) as late:
        late.repositories = hub.repositories
        opening = threading.Timer(0.7, late.listen)
        opening.start()
        code = check(orchid, ROSE, "--hub-patience", "60", HF_ENDPOINT=late.url)[0]
        opening.join()
    assert code == 0


def test_a_list_waits_only_once_for_a_hub_that_is_down(orchid, hub):
    hub.interfere = lambda asked: asked.reply(503)
    names = [f"hf://org/m{number}" for number in range(12)]
    assert check(orchid, *names, "--hub-patience", "1")[0] == 4
    assert len(names) < len(hub.requests) <= len(names) + 4  # Four are fetched at a time.


def test_a_spent_quota_is_not_put_down_to_the_token(orchid, hub, rose):
    hub.interfere = lambda asked: asked.reply(403, X_Error_Code="EgressLimitReached")
    code, message = refusal(orchid, HF_TOKEN=TOKEN)
    assert code == 4 and "quota" in message and "token" not in message.lower()


def cut_off(asked):
    asked.close_connection = True
    return asked.reply(206, b"ab", length=999)


def at_files(act):
    return lambda asked: asked.server.role == "files" and act(asked)


@pytest.mark.parametrize(
    ("interfere", "told"),
    [
        (lambda asked: asked.reply(429, Retry_After=3600), "try again in 3600 s"),
        (lambda asked: asked.reply(503), "HTTP 503"),
        (lambda asked: asked.reply(200, b"<html>Sign in</html>"), "login page"),
        (lambda asked: asked.reply(302, Location=asked.path), "redirects more than"),
        (lambda asked: asked.reply(302, Location="file:///dev/null"), "not HTTPS"),
        (lambda asked: asked.reply(200, b" " * (17 << 20)), "limit of 16 MiB"),
        (
            lambda asked: (
                "/tree/" in asked.path
                and asked.reply(200, b"[]", Link=f'<{asked.path}>; rel="next"')
            ),
            "never end",
        ),
        (at_files(cut_off), "cut off"),
        (at_files(lambda asked: asked.reply(200, b"other")), "cut off"),
        (at_files(lambda asked: asked.reply(403)), "HTTP 403"),
    ],
    ids=range(10),
)
def test_a_hub_in_trouble_is_told_and_nothing_of_it_is_kept(orchid, hub, rose, interfere, told):
    hub.interfere = interfere
    code, message = refusal(orchid)
    assert code == 4 and told in message and "secret-signature" not in message, message
    hub.interfere = None
    assert check(orchid, ROSE)[0] == 0


def test_a_reply_that_is_cut_off_once_is_asked_for_again(orchid, hub, rose):
    def cut_once(asked):
        hub.interfere = None
        return cut_off(asked)

    hub.interfere = at_files(cut_once)
    assert (check(orchid, ROSE, "--hub-patience", "1")[0], hub.interfere) == (0, None)


def test_a_server_that_ignores_range_is_not_downloaded_from(orchid, hub, rose):
    os.truncate(orchid.root / "rose/rose.safetensors", 1 << 36)
    hub.honours_range = False
    code, message = refusal(orchid)
    assert code == 4 and "ignores Range" in message and hub.bytes_sent() < 50 << 20


def test_a_listing_in_pages_is_read_whole(orchid, hub, rose):
    hub.page_size = 1
    code, answer = check(orchid, ROSE)
    assert (code, rehearsal_of(answer)["stages"]["weights"]) == (0, "passed")


@pytest.mark.parametrize(
    ("path", "size", "told"),
    [
        ("../../escaped.json", 2, "not safe"),
        ("/escaped.json", 2, "not safe"),
        ("a\nb.json", 2, "not safe"),
        ("config.json/inner.json", 2, "both a file and a folder"),
        ("huge.safetensors", 1 << 60, "limit of 4 TiB"),
        ("odd.json", -1, "sizes"),
    ],
)
def test_a_listing_is_not_trusted(orchid, rose, path, size, told):
    rose.extra_entries.append({"type": "file", "path": path, "size": size})
    code, message = refusal(orchid)
    assert code == 4 and told in message
    assert not list(orchid.root.rglob("escaped.json"))


def test_a_models_code_is_fetched_only_if_it_is_trusted(orchid, hub, rose):
    orchid.write("rose/modeling_rose.py", "pass")
    for words, is_fetched in (([], False), (["--trust-remote-code"], True)):
        assert check(orchid, ROSE, *words)[0] == 0
        assert any(each.path.endswith(".py") for each in hub.requests) == is_fetched


def test_a_proxy_is_used_unless_the_host_is_exempt(orchid, hub):
    with contextlib.closing(LocalHub()) as proxy:
        proxy.interfere = lambda asked: asked.reply(418)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            assert "HTTP 418" in refusal(orchid, **{name: proxy.url})[1]
        assert all(each.path.startswith(hub.url) for each in proxy.requests) and not hub.requests
        assert "does not exist" in refusal(orchid, http_proxy=proxy.url, NO_PROXY="127.0.0.1")[1]


def test_certificates_are_verified_against_those_that_the_user_names(orchid, hub):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=hub"
    orchid.run(program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(orchid.root / "certificate", orchid.root / "key")
    with contextlib.closing(LocalHub(tls)) as secure:
        secure.add("org/rose", orchid.root / model(orchid))
        orchid.environment["HF_ENDPOINT"] = secure.url
        code, message = refusal(orchid)
        assert code == 4 and "SSL_CERT_FILE" in message
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            assert check(orchid, ROSE, "--refresh", **{name: "certificate"})[0] == 0
        secure.interfere = lambda asked: asked.reply(302, Location=hub.url + asked.path)
        assert "not HTTPS" in refusal(orchid, SSL_CERT_FILE="certificate")[1] and not hub.requests


def test_a_repository_of_ggufs_has_a_row_for_each(box, hub):
    box.use_gguf_plugin()
    files = {
        "m-Q8_0.gguf": llama(tensors=8),
        "m-Q4_0.gguf": llama(tensors=1),
        "F16/m-F16-00001-of-00002.gguf": shard(0),
        "F16/m-F16-00002-of-00002.gguf": shard(1),
        "mmproj-F16.gguf": gguf({"general.architecture": "clip"}),
    }
    for name, content in files.items():
        box.write(f"ggufs/{name}", content)
    hub.add("org/m-GGUF", box.root / "ggufs")
    rows = box.json("check", "hf://org/m-GGUF", "--memory-budget", "2KiB")["models"]
    sizes = [len(content) for content in files.values()]
    assert [(row["name"], row["model"]["size_bytes"], row["fits"]) for row in rows] == [
        ("hf://org/m-GGUF:Q4_0", sizes[1], None),
        ("hf://org/m-GGUF:F16", sizes[2] + sizes[3], None),
        ("hf://org/m-GGUF:Q8_0", sizes[0], False),
    ]
    hub.requests.clear()
    assert box.json("check", "hf://org/m-GGUF:q8_0")["model"]["size_bytes"] == sizes[0]
    assert not any("Q4_0" in each.path for each in hub.requests)
    assert "one of F16, Q4_0, Q8_0" in box.json("check", "hf://org/m-GGUF:Q2_K")["error"]


def test_only_the_fetcher_links_libcurl(box):
    programs = ARCHREG.parent.parent / "libexec/archreg"
    linking = [each.name for each in programs.iterdir() if "libcurl" in box.run("ldd", each).stdout]
    assert linking == ["archreg-fetch"]


def test_a_saved_skeleton_serves_behind_an_air_gap(orchid, hub, rose):
    fetched = check(orchid, ROSE, "--save-skeleton", "saved")[1]
    hub.requests.clear()
    assert rehearsal_of(check(orchid, "saved")[1]) == rehearsal_of(fetched)
    assert not hub.requests
