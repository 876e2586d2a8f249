"""`check` gives the same fix through a daemon as without one."""

import json

import pytest
from harness import eventually
from rose_models import check, model

SECRET = "madeUp5Tq8Wn2Xc7Jv4Hb9Lm"
BROKEN = ("--contxt", "64", "--dtype", "fp16", "--api-key", SECRET)


@pytest.fixture
def warm(moss):
    with moss.daemon("--keep-warm") as daemon:
        eventually(daemon.is_ready)
        yield daemon


def diagnosis_of(box, *words, **variables):
    code, answer = check(box, *words, **variables)
    assert code != 0 and answer["diagnosis"] == answer["results"][0]["diagnosis"], answer
    return answer["diagnosis"]


def posted(box, daemon, parameters):
    config = (box.root / "rose/config.json").read_text()
    place = daemon.control(f"/v1/check?depth=load&{parameters}", config).getheader("Location")
    eventually(lambda: daemon.control(place, method="GET").status == 200)
    return json.loads(daemon.control(place, method="GET").body)["diagnosis"]


def test_the_fix_is_the_local_one_with_the_clients_own_path_and_launch(moss, warm):
    odd = model(moss, "in/it's a $rose")
    for words in (
        [odd, "--", *BROKEN],
        ["--", "bin/moss", "serve", "--model", odd, *BROKEN],
        [model(moss, "large", gibibytes=20), "--device", "L4", "--devices", "1"],
        [model(moss, "quick", needs_pace=True)],
    ):
        local, remote = (
            diagnosis_of(moss, *way, *words) for way in ([], ["--server", warm.server])
        )
        for key in ("remedy", "search"):
            assert remote[key] == local[key]
        for fix in (local["fix"], remote["fix"]):
            fix["other_faults"] = [each["summary"] for each in fix["other_faults"]]
        assert remote["fix"] == local["fix"] and SECRET not in json.dumps(remote)


def test_a_client_of_the_route_gets_a_command_to_fill_in(moss, warm):
    model(moss)
    misspelt = "allow=absent-files&argument=--contxt&argument=64"
    fix = posted(moss, warm, misspelt)["fix"]
    assert (fix["command"], fix["program"]) == ("moss serve MODEL --context 64", ["moss", "serve"])
    assert "search" not in posted(moss, warm, f"{misspelt}&fix_budget=0")
    assert warm.control("/v1/check?depth=load&fix_budget=-1", "{}").status == 400


def test_the_budget_is_the_clients_within_the_daemons(moss, warm):
    words = ["--server", warm.server, model(moss, hangs=True), "--fix-budget", "0.5"]
    assert diagnosis_of(moss, *words, "--", "--contxt", "64")["search"]["outcome"] == "out_of_time"
    sound = ["--server", warm.server, model(moss, "sound")]
    assert "fix" in diagnosis_of(moss, *sound, "--", "--contxt", "64")


def test_a_daemon_can_turn_the_search_off(moss):
    with moss.daemon("--keep-warm", "--fix-budget", "0") as daemon:
        words = ["--server", daemon.server, model(moss), "--fix-budget", "60"]
        assert "search" not in diagnosis_of(moss, *words, "--", "--contxt", "64")


def test_a_fix_unsets_only_a_variable_that_the_client_has_too(moss):
    moss.environment["MOSS_PACE"] = "x"
    with moss.daemon("--keep-warm") as daemon:
        words = ["--server", daemon.server, model(moss)]
        assert diagnosis_of(moss, *words)["fix"]["command"] == "env -u MOSS_PACE moss serve rose"
        del moss.environment["MOSS_PACE"]
        assert "fix" not in diagnosis_of(moss, *words)


def test_a_fix_says_where_the_daemons_variables_differ(moss):
    with moss.daemon("--keep-warm", "--env", "MOSS_PACE=1") as daemon:
        words = ["--server", daemon.server, model(moss, needs_pace=True), "--", "--contxt", "64"]
        [caveat] = diagnosis_of(moss, *words, MOSS_MINE="1")["fix"]["costs"]
        assert "differ from yours in MOSS_PACE, MOSS_MINE" in caveat
        assert diagnosis_of(moss, *words, MOSS_PACE="1")["fix"]["costs"] == []


def test_the_clients_secrets_are_masked_in_the_daemons_words(moss, warm):
    words = ["--server", warm.server, model(moss), "--", "--dtype", SECRET]
    told = json.dumps(diagnosis_of(moss, *words, MY_TOKEN=SECRET))
    assert "[masked]" in told and SECRET not in told


def test_no_correction_gives_an_option_that_a_daemon_refuses(moss, warm):
    words = [model(moss), "--", "--worker-cl", "os"]
    assert diagnosis_of(moss, *words)["fix"]["arguments"] == ["--worker-cls", "os"]
    remote = diagnosis_of(moss, "--server", warm.server, *words)
    assert "--worker-cls" not in remote.get("fix", {}).get("arguments", [])


def test_nothing_is_searched_for_readiness_or_a_snapshot(moss):
    """The rehearsal of any corrected launch of this model would never end."""
    model(moss, hangs=True)
    options = ["--keep-warm", "--fix-budget", "3600", "--timeout", "3600"]
    with moss.daemon(*options, "--require-model", "rose -- --contxt 64") as daemon:
        eventually(lambda: b"(invalid_argument)" in daemon.request("/readyz?verbose").body)
        snapshot = moss.text("snapshot", "--server", daemon.server, "rose", "--", "--contxt", "64")
        assert "invalid_argument" in snapshot.stdout and '"search"' not in snapshot.stdout
