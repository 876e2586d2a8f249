"""The token is the one that huggingface_hub would send."""

import configparser
import json
import time
from urllib.parse import parse_qs

import pytest
from rose_models import check, model

ROSE = "hf://org/rose"
OTHER_LOGIN = "[work [old]]\nhf_token = another-token\n\n"


@pytest.fixture
def grants(orchid, hub):
    """The bodies of the requests for a token. Only one that was granted reads the model."""
    hub.add("org/rose", orchid.root / model(orchid), token="granted-token")
    bodies = []

    def grant(asked):
        if asked.route == "/identity" and asked.seen.authorization == "Bearer runner-secret":
            audience = parse_qs(asked.path.partition("?")[2])["audience"]
            return asked.reply(200, b'{"value": "job-identity"}') if audience == [hub.url] else None
        if asked.route != "/oauth/token":
            return False
        bodies.append(asked.body.decode())
        if b"revoked" in asked.body:
            return asked.reply(400, b'{"error": "invalid_grant"}')
        reply = {"access_token": "granted-token", "refresh_token": "second", "expires_in": 86400}
        return asked.reply(200, json.dumps(reply).encode())

    hub.interfere = grant
    return bodies


def log_in(box, seconds_left, refresh_token="first+"):
    box.write(".cache/huggingface/token", "an-older-and-longer-token")
    login = f"hf_token = an-older-and-longer-token\nrefresh_token = {refresh_token}\n"
    expiry = f"expires_at = {int(time.time()) + seconds_left}\n\n"
    path = box.write(
        ".cache/huggingface/stored_tokens", f"[oauth-me]\n{login}{expiry}{OTHER_LOGIN}"
    )
    path.chmod(0o600)
    return path


@pytest.mark.parametrize("variables", [{}, {"HF_PROFILE": "me", "HF_TOKEN": "passed-over"}])
def test_an_expired_login_is_renewed_once_and_saved(orchid, hub, grants, variables):
    path = log_in(orchid, -60)
    for name in ("org/b", "org/c"):
        hub.repositories[name] = hub.repositories["org/rose"]
    assert check(orchid, ROSE, "hf://org/b", "hf://org/c", **variables)[0] == 0
    (form,) = map(parse_qs, grants)
    assert (form["grant_type"], form["refresh_token"]) == (["refresh_token"], ["first+"])
    saved = configparser.ConfigParser(interpolation=None)
    saved.read(path)
    login = dict(saved["oauth-me"])
    assert int(login.pop("expires_at")) > time.time() + 80000
    assert login == {"hf_token": "granted-token", "refresh_token": "second"}
    assert path.read_text().endswith(OTHER_LOGIN) and path.stat().st_mode & 0o777 == 0o600
    assert path.with_name("token").read_text() == "granted-token"


def test_a_login_that_still_holds_is_left_alone(orchid, hub, grants):
    hub.repositories["org/rose"].token = "an-older-and-longer-token"
    log_in(orchid, 7200)
    assert (check(orchid, ROSE)[0], grants) == (0, [])


def test_a_login_that_cannot_be_renewed_is_named_and_kept(orchid, grants):
    path = log_in(orchid, -60, "revoked")
    before = path.read_text()
    code, answer = check(orchid, ROSE)
    assert code == 2 and "has expired" in answer["error"] and path.read_text() == before


@pytest.mark.parametrize("is_minted", [False, True])
def test_a_jobs_identity_comes_before_a_token(orchid, hub, grants, is_minted):
    minting = {
        "GITHUB_ACTIONS": "true",
        "ACTIONS_ID_TOKEN_REQUEST_URL": f"{hub.files_url}/identity?version=2",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "runner-secret",
    }
    variables = minting if is_minted else {"HF_OIDC_ID_TOKEN": "job-identity"}
    assert check(orchid, ROSE, HF_OIDC_RESOURCE="me", HF_TOKEN="passed-over", **variables)[0] == 0
    (request,) = map(json.loads, grants)
    assert (request["subject_token"], request["resource"]) == ("job-identity", "me")


@pytest.mark.parametrize(
    ("identity", "told"), [("", "id-token: write"), ("revoked", "trusted publishers")]
)
def test_a_failed_exchange_does_not_fall_back(orchid, grants, identity, told):
    variables = {"HF_OIDC_ID_TOKEN": identity, "HF_TOKEN": "granted-token"}
    code, answer = check(orchid, ROSE, HF_OIDC_RESOURCE="me", **variables)
    assert code == 2 and told in answer["error"]
