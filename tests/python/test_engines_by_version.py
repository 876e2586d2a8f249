"""`archreg engines`: its store on a stand-in for micromamba, and its recipes on the real uv."""

import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess

import pytest
from harness import ARCHREG, ENGINES, SOURCE, eventually, program
from local_index import LocalIndex

MICROMAMBA = r"""#!/bin/bash
    echo "$*" >>"$HOME/calls"
    place=$4
    IFS== read -r name version _ <<<"${!#}"
    [ "$version" != "*" ] || exec echo "{\"fn\": \"$name-2.0-cpu_0.conda\"}"
    mkdir -p "$place/conda-meta" "$place/bin"
    ln -s /usr/bin/python3 "$place/bin/python"
    echo "Linking $name"
    eval "${MEANWHILE-}"
    touch "$place/conda-meta/$name-$version-cpu_0.json"
    """
WAIT = 'echo $$ >"$HOME/pid"; until [ -e "$HOME/go" ]; do sleep 0.02; done'


def with_recipes(box, *recipes):
    with (box.root / "adapters/orchid/engine.yaml").open("a") as manifest:
        manifest.write("install:\n" + "".join(f"  {recipe}\n" for recipe in recipes))
    del box.environment["ARCHREG_ENGINES"]
    (box.root / "bin").mkdir()
    box.environment["PATH"] = f"{box.root}/bin:/usr/bin:/bin"
    box.store = box.root / "cache/engines"
    return box


@pytest.fixture
def conda(orchid):
    box = with_recipes(orchid, "orchid: conda orchid", "orchid-lite: conda lite --build=cpu*")
    box.write("bin/micromamba", MICROMAMBA).chmod(0o755)
    return box


@pytest.fixture
def index(orchid):
    uv = shutil.which("uv") or ENGINES / "uv/bin/uv"
    if not os.access(uv, os.X_OK):
        pytest.skip("needs uv, which tools/install-engines gguf fetches")
    box = with_recipes(
        orchid,
        "orchid: uv orchid --before=1.5:stem<3",
        "orchid-cpu: uv orchid-cpu --drop-local-versions --alias=orchid+cpu",
    )
    (box.root / "bin/uv").symlink_to(uv)
    served = LocalIndex()
    box.environment |= {"PIP_INDEX_URL": served.url, "UV_HTTP_RETRIES": "0"}
    yield served
    served.close()


def listed(box):
    return [f"{each['name']}@{each['version']}" for each in box.json("engines", "list")["engines"]]


def contents(box):
    return sorted(path.name for path in box.store.iterdir() if path.name != ".lock")


def packages(box, release):
    return sorted(path.stem for path in (box.store / release).glob("lib/*/*/*.dist-info"))


def calls(box):
    return (box.root / "calls").read_text().splitlines() if (box.root / "calls").exists() else []


def start(box, *words, errors=subprocess.PIPE, **variables):
    return subprocess.Popen(
        [ARCHREG, "engines", *words],
        env=box.environment | variables,
        stdout=subprocess.PIPE,
        stderr=errors,
        text=True,
        # A shell's background job, as a test run may be, inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def start_and_hold(box, release, **options):
    process = start(box, "install", release, MEANWHILE=WAIT, **options)
    eventually(lambda: (box.root / "pid").exists() and (box.root / "pid").read_text())
    return process


def is_unlocked(box):
    with (box.store / ".lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_engines_are_installed_listed_named_and_removed(conda):
    assert listed(conda) == [] and not conda.store.exists()
    installed = conda.json("engines", "install", "orchid@v1.10.0", "orchid@1.9", "orchid-lite")
    assert [each["new"] for each in installed["engines"]] == [True] * 3
    assert listed(conda) == ["orchid-lite@2.0", "orchid@1.9", "orchid@1.10.0"]
    assert calls(conda)[-1].endswith("--override-channels --channel conda-forge lite=2.0=cpu*")
    row = conda.text("engines", "list").stdout.splitlines()[2].split()
    assert row[:2] == ["orchid", "1.9"] and row[-1] == str(conda.store / "orchid@1.9")

    assert conda.json("list")["plugins"] == []
    for named, folder in [("orchid@1.10", "orchid@1.10.0"), ("orchid-lite@2.0",) * 2]:
        [asked] = conda.json("list", "--engine", named)["plugins"]
        assert (asked["id"], asked["path"]) == ("orchid", f"{conda.store}/{folder}/bin/python")

    before = calls(conda)
    assert "already installed" in conda.text("engines", "install", "orchid@1.10").stdout
    assert calls(conda) == before
    assert conda.text("engines", "remove", "orchid@1.9", "orchid@3").returncode == 2
    assert conda.text("engines", "remove", "orchid").returncode == 2
    removed = conda.json("engines", "remove", "orchid@1.9", "orchid-lite@2", "orchid@1.9")
    assert len(removed["removed"]) == 2 and contents(conda) == ["orchid@1.10.0"]


def test_an_absent_version_is_an_error_and_no_other_stands_in(conda):
    conda.text("engines", "install", "orchid@1.0")
    conda.write("bin/orchid", "#!/usr/bin/python3").chmod(0o755)
    conda.write("rose/config.json", '{"architectures": ["Rose"]}')
    for named in ("orchid@1.1", "orchid-lite@1.0"):
        for words in (["list"], ["serve"], ["check", "--", "orchid", "serve", "rose"]):
            refusal = conda.text(words[0], "--engine", named, *words[1:])
            assert refusal.returncode == 2
            assert refusal.stderr.endswith(f"with: archreg engines install {named}\n")
    assert (
        conda.text("check", "--engine", "orcid@1.0", "--", "orchid", "serve", "rose").returncode
        == 2
    )
    elsewhere = conda.text("list", "--engine", "orchid@1.0", "--cache-dir", "/a b").stderr
    assert elsewhere.endswith("install orchid@1.0 --cache-dir '/a b'\n")
    assert len(calls(conda)) == 1

    conda.environment["ARCHREG_ENGINES"] = "orchid@1.1"
    assert conda.json("config")["settings"]["engines"] == ["orchid@1.1"]
    assert conda.text("engines", "install", "orchid@1.1").returncode == 0
    assert conda.text("list").returncode == 0


def test_the_cache_neither_counts_nor_removes_engines(conda):
    conda.text("engines", "install", "orchid@1.0", MEANWHILE='head -c 3M /dev/zero >"$place/big"')
    assert conda.json("engines", "list")["engines"][0]["bytes"] == 3 << 20
    conda.text("list", "--engine", "orchid@1.0", "--cache-limit", "1")
    stats = conda.json("cache", "stats")
    assert stats["entries"] == 1 and stats["bytes"] < 1 << 20
    conda.text("cache", "prune", "--cache-limit", "1")
    conda.text("cache", "clear")
    assert listed(conda) == ["orchid@1.0"] and (conda.store / "orchid@1.0/big").exists()


def test_a_bad_name_stops_all_before_any_installer_runs(conda):
    for word in ("orchid@../1", "../orchid@1", "orchid@--help", "--pre", "orchid@", "tulip@1"):
        for command in ("install", "remove"):
            assert conda.text("engines", command, "--", "orchid@1", word).returncode == 2, word
    assert conda.text("engines", "install").returncode == 2
    assert calls(conda) == [] and not conda.store.exists()


@pytest.mark.parametrize("recipe", ["a: pip a", "a: uv", "a: uv a==1", "A/b: uv a", "a: [uv, a]"])
def test_a_bad_recipe_is_refused_with_its_line(orchid, recipe):
    refusal = with_recipes(orchid, recipe).text("engines", "install", "a")
    line = len((orchid.root / "adapters/orchid/engine.yaml").read_text().splitlines())
    assert refusal.returncode == 2 and f"engine.yaml:{line}: " in refusal.stderr


def test_a_folder_that_is_not_archregs_is_left_alone(conda):
    conda.write("cache/engines/orchid@1.0/mine")
    assert listed(conda) == []
    assert "move or remove it" in conda.text("engines", "install", "orchid@1.0").stderr
    assert conda.text("engines", "remove", "orchid@1.0").returncode == 2
    assert (conda.store / "orchid@1.0/mine").exists()


@pytest.mark.parametrize(
    ("meanwhile", "told"),
    [
        ("echo error: https://me:hunter2pass@mirror.test broke; exit 7", "exited with 7"),
        ("version=1.1", "orchid 1.0 is not there"),
        ("kill -KILL 0", "signal 9"),
    ],
)
def test_a_failed_install_leaves_nothing(conda, meanwhile, told):
    failed = conda.text("engines", "install", "orchid@1.0", "--json", MEANWHILE=meanwhile)
    assert failed.returncode == 4 and told in json.loads(failed.stdout)["error"]
    assert "hunter2pass" not in failed.stdout + failed.stderr and contents(conda) == []


def test_a_missing_installer_is_named(conda):
    tools = conda.root / "only"
    tools.mkdir()
    (tools / "bash").symlink_to(program("bash"))
    failed = conda.text("engines", "install", "orchid@1.0", PATH=tools)
    assert failed.returncode == 4 and "micromamba, mamba or conda on PATH" in failed.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_install_leaves_nothing_and_no_process(conda, number):
    process = start_and_hold(conda, "orchid@1.0")
    assert listed(conda) == [] and (conda.store / "orchid@1.0").exists()
    assert conda.text("list", "--engine", "orchid@1.0").returncode == 2
    process.send_signal(number)
    process.communicate(timeout=30)
    assert process.returncode == -number
    if number == signal.SIGKILL:
        eventually(lambda: is_unlocked(conda))  # The installer's processes share the lock.
        assert listed(conda) == []
    assert contents(conda) == [] and is_unlocked(conda)
    assert conda.text("engines", "install", "orchid@1.0").returncode == 0


def test_two_installs_at_once_run_one_installer(conda):
    first = start_and_hold(conda, "orchid@1.0")
    second = start(conda, "install", "orchid@1.0")
    assert "waiting for another install" in second.stderr.readline()
    assert "installing orchid@1.0: Linking orchid (" in first.stderr.readline()
    conda.write("go")
    assert "now installed" in first.communicate(timeout=30)[0]
    assert "already installed" in second.communicate(timeout=30)[0]
    assert len(calls(conda)) == 1


def test_progress_on_a_terminal_is_one_line_that_is_erased(conda):
    screen, terminal = pty.openpty()
    process, shown = start_and_hold(conda, "orchid@1.0", errors=terminal), b""
    while b"Linking orchid" not in shown:
        shown += os.read(screen, 4096)
    conda.write("go")
    process.communicate(timeout=30)
    os.write(terminal, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    assert b"\n" not in shown and shown.endswith(b"\r\x1b[Kend")
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("words", [["list"], ["remove", "orchid@1.0"]])
def test_an_interrupted_removal_is_finished_by_the_next_command(conda, words):
    many = 'cd "$place"; seq 3000 | xargs touch'
    conda.text("engines", "install", "orchid@1.0", MEANWHILE=many)
    # Each removal of a file in the folder is signalled, and SIGIO ends a process.
    folder = os.open(conda.store / "orchid@1.0", os.O_RDONLY)
    process = subprocess.Popen(
        ["sh", "-c", 'read _; exec "$0" engines remove orchid@1.0', ARCHREG],
        env=conda.environment,
        stdin=subprocess.PIPE,
    )
    fcntl.fcntl(folder, fcntl.F_SETOWN, process.pid)
    fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_DELETE)
    process.communicate(b"\n", timeout=30)
    os.close(folder)
    assert process.returncode == -signal.SIGIO and os.listdir(conda.store / "orchid@1.0")
    assert conda.text("list", "--engine", "orchid@1.0").returncode == 2
    assert conda.text("engines", *words).returncode == 0 and contents(conda) == []


def test_an_old_release_gets_the_dependencies_of_its_day(orchid, index):
    for version, day in [("1", "2024-12-01"), ("2", "2025-01-10"), ("2.5", "2025-03-01")]:
        index.add("stem", version, day)
    index.add("orchid", "1.0.0", "2025-01-01", ["stem"])
    index.add("orchid", "2.0", "2025-06-01", ["stem"])
    index.add("orchid", "3.0rc1", "2025-07-01")
    orchid.write("uv.toml", 'override-dependencies = ["stem==1"]')
    done = orchid.text("engines", "install", "orchid@1", "orchid")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert packages(orchid, "orchid@1.0.0") == ["orchid-1.0.0", "stem-2"]
    assert packages(orchid, "orchid@2.0") == ["orchid-2.0", "stem-2.5"]
    assert list(orchid.store.glob("orchid@2.0/lib/*/*/__pycache__/stem.*.pyc"))


@pytest.mark.parametrize("day", [None, "2020-01-01"])
def test_without_dates_the_recipes_bounds_hold_and_a_warning_says_so(orchid, index, day):
    index.add("stem", "2")
    index.add("stem", "3")
    index.add("orchid", "1.0", day, ["stem"])
    index.add("orchid", "1.5", day, ["stem"])
    del orchid.environment["PIP_INDEX_URL"]
    done = orchid.text("engines", "install", "orchid@1.0", "orchid@1.5", UV_INDEX_URL=index.url)
    assert done.returncode == 0 and "warning: the index" in done.stderr, done.stderr
    assert "stem-2" in packages(orchid, "orchid@1.0") and "stem-3" in packages(orchid, "orchid@1.5")


def test_a_local_version_that_the_index_lacks_can_be_dropped(orchid, index):
    for version in ("1", "2"):
        index.add("stem", version, "2025-01-01")
        index.add("leaf", version, "2025-01-01", [f"stem=={version}"])
    needs = ['stem==1+cpu; os_name == "posix"', "leaf", 'thorn; extra == "all"']
    index.add("orchid-cpu", "1.0", "2025-01-01", needs)
    done = orchid.text("engines", "install", "orchid-cpu")
    expected = ["leaf-1", "orchid-1.0+cpu", "orchid_cpu-1.0", "stem-1"]
    assert packages(orchid, "orchid-cpu@1.0") == expected, done.stderr


def test_uvs_failures_are_named_in_its_own_words(orchid, index):
    index.add("orchid", "2.0", "2025-01-01", ["thorn"])
    unknown = orchid.text("engines", "install", "orchid@9")
    assert unknown.returncode == 2 and "orchid@9: the index has no such version" in unknown.stderr
    lacking = orchid.text("engines", "install", "orchid@2.0")
    assert lacking.returncode == 4 and "thorn" in lacking.stderr
    index.close()
    offline = orchid.text("engines", "install", "orchid", UV_NO_CACHE=1)
    assert "cannot be reached" in offline.stderr and "Connection refused" in offline.stderr
    assert offline.returncode == 4 and contents(orchid) == []


def test_a_full_disk_is_named_and_its_room_is_given_back(orchid, index):
    index.add("orchid", "2.0", "2025-01-01", files={"orchid.bin": bytes(4 << 20)})
    script = 'mount -t tmpfs -o size=1m full cache || exit 77; "$@"; echo $? $(ls -A cache/engines)'
    namespace = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    (orchid.root / "cache").mkdir()
    if not orchid.run(*namespace, "true").stdout:
        pytest.skip("needs namespaces")
    full = orchid.run(*namespace, ARCHREG, "engines", "install", "orchid")
    assert "the disk is full" in full.stderr and full.stdout == "4 .lock\n"


def test_uv_is_fetched_where_there_is_none(orchid, index):
    real = (orchid.root / "bin/uv").resolve()
    (orchid.root / "bin/uv").unlink()
    index.add("uv", "9", files={"uv-9.data/scripts/uv": f'#!/bin/sh\nexec {real} "$@"\n'})
    index.add("orchid", "2.0", "2025-01-01")
    done = orchid.text("engines", "install", "orchid")
    assert done.returncode == 0, done.stderr
    assert contents(orchid) == ["orchid@2.0", "uv"] and os.listdir(orchid.store / "uv") == ["bin"]


def test_the_tests_own_script_follows_the_same_recipes(orchid, index):
    for each in [
        "vllm-0.10.2",
        "transformers-4",
        "transformers-5",
        "fastapi-0.1",
        "setuptools-1",
        "debugpy-1",
    ]:
        index.add(*each.split("-"))
    orchid.write("bin/micromamba", MICROMAMBA).chmod(0o755)
    orchid.environment["ARCHREG_ENGINES_DIR"] = "theirs"
    script = SOURCE / "tools/install-engines"
    done = orchid.run(script, "llama.cpp-9222", "vllm-0.10.2")
    assert done.returncode == 0, done.stderr
    assert orchid.text("engines", "install", "llama.cpp@9222", "vllm@0.10.2").returncode == 0
    theirs, ours = (call.split()[4:] for call in calls(orchid))
    assert theirs == ours and ours[-1] == "llama.cpp=9222=cpu*"
    expected = ["fastapi-0.1", "setuptools-1", "transformers-4", "vllm-0.10.2"]
    assert packages(orchid, "vllm@0.10.2") == expected
    assert packages(orchid, orchid.root / "theirs/vllm-0.10.2") == ["debugpy-1", *expected]

    failed = orchid.run(script, "llama.cpp-1", MEANWHILE="echo broken; exit 3")
    assert failed.returncode == 3 and "broken" in failed.stderr
    marks = sorted(path.name for path in (orchid.root / "theirs").glob("*.done"))
    assert marks == ["llama.cpp-9222.done", "vllm-0.10.2.done"]
