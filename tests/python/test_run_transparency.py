"""A command behaves under `archreg run` as it does alone, which each test also tries."""

import contextlib
import errno
import fcntl
import os
import random
import select
import shlex
import signal
import socket
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from harness import ARCHREG, eventually

PIPE = subprocess.PIPE
WAYS = {
    "alone": ["env"],
    "traced": [str(ARCHREG), "run", "--"],
    "untraced": [str(ARCHREG), "run", "--ptrace", "false", "--"],
}


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


@pytest.fixture
def start(box):
    started = []

    def launch(*command, **options):
        options = {"stdout": PIPE, "stderr": subprocess.DEVNULL, **options}
        started.append(
            subprocess.Popen(
                command, env=box.environment, cwd=box.root, start_new_session=True, **options
            )
        )
        return started[-1]

    yield launch
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def python(code):
    return [sys.executable, "-uc", f"import os, signal, sys, time\n{code}"]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


class Terminal:
    def __init__(self, start):
        self.master, line = os.openpty()
        self.screen = b""

        def control():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            signal.signal(signal.SIGINT, signal.SIG_DFL)

        streams = {"stdin": line, "stdout": line, "stderr": line}
        start(
            "env", "PS1=<$?>", "bash", "--norc", "--noediting", "-i", preexec_fn=control, **streams
        )
        os.close(line)
        self.expect("", "<0>")

    def expect(self, keys, text):
        self.screen = b""
        os.write(self.master, keys.encode())
        while text.encode() not in self.screen:
            assert select.select([self.master], [], [], 20)[0], self.screen
            self.screen += os.read(self.master, 4096)


REPORTER = """
numbers = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print(os.getpid())
while True: print(int(signal.sigwait(numbers)))
"""


def test_each_signal_arrives_once_whether_sent_to_the_process_or_its_group(start, way):
    process = start(*way, *python(REPORTER))
    process.stdout.readline()
    for number in sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}):
        (os.killpg if number % 2 else os.kill)(process.pid, number)
        assert int(process.stdout.readline()) == number
    os.killpg(process.pid, signal.SIGTERM)
    assert int(process.stdout.readline()) == signal.SIGTERM
    os.kill(process.pid, signal.SIGRTMAX)
    assert int(process.stdout.readline()) == signal.SIGRTMAX


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_it_ends_by_the_signal_that_ended_the_command(start, way, number):
    process = start(*way, "sh", "-c", "echo; exec sleep 60")
    process.stdout.readline()
    process.send_signal(number)
    assert process.wait(20) == -number


def test_a_command_that_is_stopped_and_continued_from_outside_goes_on(start, way):
    process = start(*way, *python("print(os.getpid()); sys.exit(len(input()))"), stdin=PIPE)
    pid = int(process.stdout.readline())
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: state_of(process.pid) == "T")
    os.kill(pid, signal.SIGCONT)
    process.communicate(b"seven..\n", timeout=20)
    assert process.returncode == 7


on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="calls are resumed on x86-64")
CHILDREN = """
for delay in (0.3, 0.6, 0.9):
    if os.fork() == 0: time.sleep(delay); os._exit(0)
"""
SIGNALS = """
signal.signal(signal.SIGUSR2, signal.SIG_IGN)
if os.fork() == 0:
    while True: os.kill(os.getppid(), signal.SIGUSR2); time.sleep(0.05)
"""
WAITS = {
    "libc.epoll_wait(libc.epoll_create1(0), room, 1, 1000)": 0,
    "libc.sigtimedwait(room, None, struct.pack('2q', 1, 0))": errno.EAGAIN,
    "libc.recv(ends[0].fileno(), room, 1, 0)": errno.EAGAIN,
}


@on_x86
@pytest.mark.parametrize("way", ["alone", "traced"], indirect=True)
@pytest.mark.parametrize("noise", [CHILDREN, SIGNALS], ids=["children", "signals"])
def test_ignored_signals_neither_interrupt_a_wait_nor_prolong_it(start, way, noise):
    code = """
import ctypes, socket, struct
libc, room = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(128)
ends = socket.socketpair()
ends[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("2q", 1, 0))
time.sleep(0.5)
{}
began = time.monotonic()
print(ctypes.get_errno() if {} else 0, time.monotonic() - began)
"""
    outputs = {wait: start(*way, *python(code.format(noise, wait))).stdout for wait in WAITS}
    for wait, output in outputs.items():
        assert select.select([output], [], [], 20)[0]
        error, seconds = output.readline().split()
        assert int(error) == WAITS[wait]
        # A socket's own time-out starts anew.
        assert 0.99 < float(seconds) < (5 if "recv" in wait else 1.28), wait


@on_x86
@pytest.mark.parametrize(
    "write",
    [
        "os.write(1, data)",
        "os.writev(1, [data[:9], b'', data[9:1_000_000], data[1_000_000:]])",
        "socket.socket(fileno=0).send(data)",
    ],
)
def test_a_long_write_is_whole_though_children_exit(box, start, write):
    code = f"""
import random, socket
data = random.Random(1).randbytes(4_000_000)
for delay in (0.1, 0.2, 0.3):
    if os.fork() == 0: time.sleep(delay); open(str(delay), "w"); os._exit(0)
sys.exit({write} != len(data))
"""
    near, far = socket.socketpair()
    with near, far:
        process = start(*WAYS["traced"], *python(code), stdin=far, stdout=far)
        far.close()
        received = b""
        for delay in ("0.1", "0.2", "0.3"):
            eventually((box.root / delay).exists)
            received += near.recv(100_000)
        received += near.makefile("rb").read()
    assert (process.wait(20), received == random.Random(1).randbytes(4_000_000)) == (0, True)


@on_x86
def test_a_handled_signal_still_ends_a_resumed_write_with_its_count(start, way):
    code = """
reader, writer = os.pipe()
signal.signal(signal.SIGALRM, lambda *_: None)
if os.fork() == 0: time.sleep(0.1); os.read(reader, 8192); os._exit(0)
signal.setitimer(signal.ITIMER_REAL, 0.5)
written = os.write(writer, bytes(1 << 20))
os.wait()
print(written - len(os.read(reader, 1 << 20)))
"""
    assert start(*way, *python(code)).stdout.read() == b"8192\n"


def test_the_far_ends_of_pipes_see_the_command_close_them(start, way):
    reader, writer = os.pipe()
    code = f"[os.close(each) for each in (0, 1, {writer})]; time.sleep(60)"
    process = start(*way, *python(code), stdin=PIPE, pass_fds=[writer])
    os.close(writer)
    assert process.stdout.read() == os.read(reader, 1) == b""
    assert process.poll() is None
    broken = select.poll()
    broken.register(process.stdin, select.POLLERR)
    assert broken.poll(20_000)


def test_streams_that_are_closed_stay_closed(box, way):
    test = "test ! -e /proc/$$/fd/0 && test ! -e /proc/$$/fd/2 && ls /proc/$$/fd"
    assert box.run("sh", "-c", '"$@" <&- 2>&-', "sh", *way, "sh", "-c", test).stdout == "1\n"


def test_a_reader_that_leaves_ends_the_writer(box, way):
    pipeline = '"$@" yes | head -1; echo ${PIPESTATUS[0]}'
    assert box.run("bash", "-c", pipeline, "bash", *way).stdout == "y\n141\n"


def test_a_reader_that_comes_late_gets_everything(start, way):
    process = start(*way, *python("for i in range(5000): os.write(1, b'%d\\n' % i)"))
    assert process.wait(20) == 0
    assert process.stdout.read().split() == [b"%d" % number for number in range(5000)]


def test_lines_stay_whole_in_a_pipe_that_commands_share(start, way):
    reader, writer = os.pipe()
    for letter in "abc":
        start(
            *way,
            *python(f"for _ in range(3000): os.write(1, b'{letter}' * 150 + b'\\n')"),
            stdout=writer,
        )
    os.close(writer)
    with open(reader, "rb", buffering=512) as lines:
        assert sorted(lines) == [
            letter * 150 + b"\n" for letter in (b"a", b"b", b"c") for _ in range(3000)
        ]


def test_a_signal_for_the_parent_reaches_the_parent(box, way):
    script = 'trap "echo told" USR1; "$@" sh -c \'kill -USR1 $PPID; sleep 0.5\'; echo $?'
    assert box.run("bash", "-c", script, "bash", *way).stdout == "told\n0\n"


def test_socket_activation_names_the_command(box, way):
    script = "LISTEN_PID=$$ exec \"$@\" sh -c 'test $LISTEN_PID = $$'"
    assert box.run("sh", "-c", script, "sh", *way).returncode == 0


def test_a_script_needs_no_interpreter_line(box, way):
    box.write("script", 'exit "$1"').chmod(0o755)
    assert box.run(*way, "./script", "9").returncode == 9


def test_job_control_and_the_keyboard_work_on_a_terminal(box, start, way):
    box.write(
        "ask.py",
        """
        import os, signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.setpgid(0, 0)
        while True: print(input("ask: ").upper(), os.isatty(1), *os.get_terminal_size(2))
        """,
    )
    terminal = Terminal(start)
    fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    terminal.expect(f"{shlex.join(way)} {sys.executable} ask.py\n", "ask: ")
    terminal.expect("one\n", "ONE True 97 31\r\nask: ")
    terminal.expect("\x1a", "<148>")
    terminal.expect("fg\n", "ask.py\r\n")
    terminal.expect("two\n", "ask: ")
    terminal.expect("\x03", "<130>")
    terminal.expect(f"{shlex.join(way)} bash --norc --noediting\n", "--noediting\r\n")
    terminal.expect("echo $- | grep -c m; exit 5\n", "<5>")
    assert b"job control" not in terminal.screen


def test_ctrl_c_ends_a_loop_of_commands(start, way):
    terminal = Terminal(start)
    loop = f"while :; do {shlex.join(way)} sh -c 'echo $((6 * 7))!; exec sleep 60'; done"
    terminal.expect(f"bash -c {shlex.quote(loop)}\n", "42!")
    terminal.expect("\x03", "<130>")
