"""What a rehearsing engine can reach. Each test makes its own socket, file or process."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import ARCHREG
from rose_models import check, model, rehearsal_of

DENIED = "PermissionError"

# Runs a command under a filter that fails one system call, as a container's may.
WITHOUT_CALL = """
    #include <errno.h>
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int main(int count, char** words) {
      struct sock_filter rules[] = {
          BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, CALL, 0, 1),
          BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
      struct sock_fprog filter = {4, rules};
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[1], words + 1);
    }"""


def without(box, call):
    source = box.write("without.c", WITHOUT_CALL)
    assert box.run("cc", f"-DCALL=SYS_{call}", "-o", "without", source).returncode == 0
    return ["./without"]


def tried(box, statements, *options, inside=(), **variables):
    """What came of each statement in the engine, and what archreg says that it left open."""
    words = ["check", "--json", model(box, tries=statements), *options]
    rehearsal = rehearsal_of(json.loads(box.run(*inside, ARCHREG, *words, **variables).stdout))
    left_open = rehearsal.get("why_unconfined", "")
    assert rehearsal["confined"] == (not left_open)
    return json.loads(rehearsal["reasons"]["tokenizer"]), left_open


def skip_if_open(left_open, what):
    if what in left_open:
        pytest.skip(left_open)


@pytest.fixture
def queue():
    """A live engine's."""
    with tempfile.NamedTemporaryFile(dir="/dev/shm", prefix="archreg-test-") as file:
        Path(file.name).write_text("a prompt")
        yield Path(file.name)


@pytest.fixture
def folder_in_shm():
    folder = Path(tempfile.mkdtemp(dir="/dev/shm", prefix="archreg-test-"))
    yield folder
    shutil.rmtree(folder)


def test_no_socket_is_reached(orchid, folder_in_shm):
    path, name = str(folder_in_shm / "s"), f"\0archreg-test-{os.getpid()}"
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(path, family=socket.AF_UNIX),
        socket.create_server(name, family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        udp.bind(("127.0.0.1", 0))
        datagrams.bind(f"{path}d")
        statements = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect({path!r})",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{path}d')",
            "s = socket.create_server(('127.0.0.1', 0)); s.setblocking(False); s.accept()",
        ]
        seen, left_open = tried(orchid, statements)
    skip_if_open(left_open, "sockets")
    assert seen == [DENIED] * len(statements)


def test_what_a_start_needs_still_works(orchid):
    statements = [
        "socket.create_server(('127.0.0.1', 0)).close()",
        "import asyncio; asyncio.run(asyncio.sleep(0))",
        "socket.if_nameindex()",
        "import subprocess; child = subprocess.Popen(['sleep', '9']); child.kill(); child.wait()",
        "import multiprocessing as m; assert m.get_context('fork').Lock().acquire()",
        "import multiprocessing as m; assert m.get_context('fork').Pool(1).apply(abs, [-1]) == 1",
        """import _posixshmem as shm, mmap
made = shm.shm_open('/archreg-test-own', os.O_CREAT | os.O_EXCL | os.O_RDWR)
os.ftruncate(made, 4)
mmap.mmap(made, 4).write(b'same')
assert os.read(shm.shm_open('/archreg-test-own', os.O_RDONLY), 4) == b'same'
shm.shm_unlink('/archreg-test-own')""",
    ]
    assert tried(orchid, statements)[0] == ["done"] * len(statements)


def test_no_outside_process_is_signalled(orchid):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as engine:
        seen, left_open = tried(orchid, [f"os.kill({engine.pid}, 15)"])
        engine.communicate(b"\n")
    expected = (["done"], -15) if "signal" in left_open else ([DENIED], 0)
    assert (seen, engine.returncode) == expected


def test_a_live_engines_shared_memory_is_out_of_reach_without_namespaces(orchid, queue):
    other_name = f"/dev/shm/../shm/{queue.name}"
    statements = {
        f"open('{queue}').read()": DENIED,
        f"open('{queue}', 'r+')": "FileNotFoundError",
        f"open('{other_name}', 'r+')": DENIED,
        f"os.truncate('{queue}', 0)": DENIED,
        f"os.unlink('{queue}')": "FileNotFoundError",
        f"os.unlink('{other_name}')": DENIED,
        f"os.rename('{queue}', '{queue}-moved')": DENIED,
        f"Path('{queue}').write_text('its own')": "done",
        f"Path('{queue}-new').write_text('its own')": "done",
    }
    seen, left_open = tried(orchid, [*statements], inside=without(orchid, "unshare"))
    skip_if_open(left_open, "/dev/shm")
    skip_if_open(left_open, "files")
    assert seen == [*statements.values()]
    assert queue.read_text() == "a prompt" and not Path(f"{queue}-new").exists()


def test_the_supervisor_follows_no_link_among_a_workers_shared_memory(orchid):
    outside = orchid.write("outside", "kept")
    statements = [
        "first = os.open('/dev/shm/archreg-test-first', os.O_CREAT)",
        "link = os.readlink(f'/proc/self/fd/{first}').removesuffix('first') + 'link'",
        f"os.symlink('{outside}', link)",
        "open('/dev/shm/archreg-test-link', 'w')",
    ]
    skip_if_open(tried(orchid, [])[1], "/dev/shm")
    assert tried(orchid, statements)[0] == ["done", "done", "done", "OSError"]
    assert outside.read_text() == "kept"


def test_a_launchs_own_files_may_be_in_dev_shm(orchid, queue, folder_in_shm):
    (folder_in_shm / "chat.jinja").write_text("fine")
    for template in (folder_in_shm / "chat.jinja", queue):
        words = [model(orchid), "--", "--template", template]
        assert check(orchid, *words, TMPDIR=folder_in_shm)[0] == 0


def test_what_a_host_leaves_open_is_told(orchid, queue):
    skip_if_open(tried(orchid, [])[1], "it can")
    outside = orchid.root / "outside"
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        statements = [
            f"open('{outside}', 'w')",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            f"open('{queue}').read()",
        ]
        for call, variables, expected, told in (
            ("landlock_create_ruleset", {}, ["done", DENIED, "done"], ["write files"]),
            ("seccomp", {}, [DENIED, "done", "done"], ["reach sockets", "write /dev/shm"]),
            ("unshare", {"TMPDIR": "/dev/shm"}, [DENIED, DENIED, "done"], ["read /dev/shm"]),
        ):
            inside = without(orchid, call)
            seen, left_open = tried(orchid, statements, "--refresh", inside=inside, **variables)
            assert seen == expected and all(words in left_open for words in told)


def test_a_warm_engine_has_its_own_shared_memory_in_each_round(orchid, folder_in_shm):
    skip_if_open(tried(orchid, [])[1], "it can")
    statements = ["open('/dev/shm/archreg-test-round', 'x')"]
    for scratch, is_confined in ((folder_in_shm, True), ("/dev/shm", False)):
        with orchid.daemon("--keep-warm", TMPDIR=str(scratch)) as daemon:
            for number in range(2):
                name = model(orchid, tries=statements, number=number, scratch=str(scratch))
                rehearsal = rehearsal_of(check(orchid, name, "--server", daemon.server)[1])
                assert rehearsal["reasons"]["tokenizer"] == '["done"]'
                assert rehearsal["confined"] == is_confined
