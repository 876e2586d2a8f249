"""The daemon's --require-model and --keep-warm."""

import json
import os
import shutil
import signal

import pytest
from harness import ARCHREG, eventually
from rose_models import TENSORS, check, importer_of, model, rehearsal_of

REHEARSE = "/v1/check?depth=load"


def readiness(daemon):
    return daemon.request("/readyz?verbose").body.decode()


def test_readiness_follows_a_required_models_files(orchid):
    with orchid.daemon("--require-model", "rose") as daemon:
        eventually(lambda: "rose failed: it does not exist" in readiness(daemon))
        model(orchid, shapes=None)
        eventually(lambda: "failed (missing_file)" in readiness(daemon))
        model(orchid)
        eventually(daemon.is_ready)
        model(orchid, shapes=TENSORS | {"mlp.weight": [3, 3]})
        eventually(lambda: "failed (weights_mismatch)" in readiness(daemon))
        health = orchid.run(ARCHREG, "health", "--server", daemon.server)
        assert health.returncode == 1 and "weights_mismatch" in health.stdout + health.stderr
        assert daemon.request("/livez").status == 200
        model(orchid)
        eventually(daemon.is_ready)
        adapter = orchid.root / "adapters/orchid/adapter.py"
        adapter.write_text(
            adapter.read_text().replace('"heads", 4) % options.ranks', '"heads", 4)')
        )
        eventually(lambda: not daemon.is_ready())


def test_the_page_shows_what_is_required_first(orchid):
    required = [f"{model(orchid, '<b>rose')} -- --ranks 3", model(orchid)]
    options = [word for each in required for word in ("--require-model", each)]
    with orchid.daemon(*options, "--require-architecture", "RoseForCausalLM") as daemon:
        eventually(
            lambda: "not rehearsed" not in readiness(daemon) and "/rose ok" in readiness(daemon)
        )
        daemon.settled("/v1/architectures")
        assert "<b>rose failed: failed (invalid_argument)" in readiness(daemon)
        page = daemon.request("/").body.decode()
    first = page.split("</table>")[0].partition("id=required")[2]
    assert all(each in first for each in ("RoseForCausalLM", "&lt;b&gt;rose", "--ranks 3"))


@pytest.fixture
def warm(orchid):
    with orchid.daemon("--keep-warm") as daemon:
        eventually(daemon.is_ready)
        yield daemon


def importer(box, daemon, name):
    code, answer = check(box, "--server", daemon.server, model(box, name, tells_importer=True))
    assert code == 0, answer
    return importer_of(answer)


def test_a_warm_daemon_gives_the_local_verdict(orchid, warm):
    models = [
        model(orchid),
        model(orchid, "odd", TENSORS | {"mlp.weight": [3, 3]}),
        model(orchid, "crashing", crashes=True),
        model(orchid, "large", bytes=1 << 31),
    ]
    words = [*models, "--memory-budget", "1GiB", "--", "--context", "64"]

    def verdicts(*options):
        code, answer = check(orchid, *options, *words)
        causes = [(each["diagnosis"] or {}).get("cause") for each in answer["models"]]
        return code, causes, [(each["model"], rehearsal_of(each)) for each in answer["models"]]

    local = verdicts()
    assert local[1] == [None, "weights_mismatch", "crash", "too_large"]
    assert verdicts("--server", warm.server) == local


def test_an_engine_is_imported_again_only_if_it_died_or_changed(orchid, warm):
    first = importer(orchid, warm, "a")
    assert importer(orchid, warm, "b") == first
    os.kill(first, signal.SIGKILL)
    eventually(lambda: warm.log.read_text().count("engine is warm") == 2)
    second = importer(orchid, warm, "c")
    adapter = orchid.root / "adapters/orchid/adapter.py"
    adapter.write_text(adapter.read_text().replace('"1.0"', '"2.0"'))
    third = importer(orchid, warm, "c")
    assert len({first, second, third}) == 3 and not os.path.exists(f"/proc/{second}")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--template", "/etc/hostname"],
        ["--template=../x"],
        ["--worker-cls", "os"],
        ["--parser", "os.system"],
        ["--draft", '{"model": "adapters"}'],
        ["--draft", '{"custom_class": "os"}'],
        ["--trust-remote-code"],
    ],
)
def test_arguments_that_name_code_or_files_are_refused(orchid, warm, arguments):
    code, answer = check(orchid, "--server", warm.server, model(orchid), "--", *arguments)
    assert code == 2 and "refuses" in answer["error"]


def test_a_daemon_runs_no_models_code(orchid, warm):
    assert check(orchid, "--server", warm.server, model(orchid), "--trust-remote-code")[0] == 2


def test_over_tcp_a_rehearsal_needs_the_token(orchid):
    token = orchid.write("token", "a-long-enough-token")
    with orchid.daemon("--keep-warm", "--token-file", token) as daemon:
        words = ["--server", f"http://127.0.0.1:{daemon.port}", model(orchid)]
        code, answer = check(orchid, *words)
        assert code != 0 and "token" in answer["error"]
        assert rehearsal_of(check(orchid, *words, "--token-file", token)[1])["stages"]
        assert daemon.settled("/v1/check", "POST", '{"architectures": ["RoseForCausalLM"]}')


def test_the_queue_is_bounded_and_drains(orchid, warm):
    config = {"architectures": ["RoseForCausalLM"], "tensors": {}}
    body = json.dumps(config | {"waits_for": str(orchid.root / "go")})
    replies = [warm.control(REHEARSE, body) for _ in range(90)]
    assert {each.status for each in replies} == {202, 429}
    assert replies[-1].getheader("Retry-After") and warm.request("/livez").status == 200
    orchid.write("go")
    location = [each for each in replies if each.status == 202][-1].getheader("Location")
    eventually(lambda: warm.control(location, method="GET").status == 200)
    assert warm.control(REHEARSE, body).status == 202


def test_the_daemon_gets_a_skeleton_and_never_a_path(orchid, warm):
    assert check(orchid, model(orchid), "--save-skeleton", "saved")[0] == 0
    shutil.rmtree(orchid.root / "rose")

    def outcome(body):
        location = warm.control(REHEARSE, body).getheader("Location")
        eventually(lambda: warm.control(location, method="GET").status != 503)
        return warm.control(location, method="GET")

    saved = (orchid.root / "saved").read_bytes()
    assert rehearsal_of(json.loads(outcome(saved).body))["stages"]["weights"] == "passed"
    assert outcome(saved[:-20]).status == 400
    assert warm.control(f"{REHEARSE}&name=..", saved).status == 400


def test_a_daemon_that_keeps_nothing_warm_says_so(orchid):
    with orchid.daemon() as daemon:
        finished = orchid.text("check", "--server", daemon.server, model(orchid, crashes=True))
        assert finished.returncode == 3 and "--keep-warm" in finished.stdout
        answer = check(orchid, "--server", daemon.server, "rose", "--allow", "not-judged")[1]
        assert (answer["verdict"], answer["allowed"]) == ("starts", ["not-judged"])
        assert orchid.text("snapshot", "--server", daemon.server, "rose").returncode == 2
        assert daemon.control(REHEARSE, "{}").status == 409
