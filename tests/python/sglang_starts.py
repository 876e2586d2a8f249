"""Real starts of SGLang's CPU engine, which say what is right."""

import contextlib
import os
import signal
import socket
import subprocess

from harness import BUILD, eventually

READY = "fired up and ready to roll"
# Its CUDA wheel's kernels need a libcuda.so.1 just to be imported, even on the CPU.
DRIVER = BUILD / "lib/archreg/python/archreg_worker/pytorch/libgpu_driver.so"


def real_start(box, model, *arguments, **variables):
    """Whether it came to serve, and its output until then."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [box.python, "-m", "sglang.launch_server", "--model-path", model, *arguments]
    command += f"--device cpu --host 127.0.0.1 --port {port} --max-total-tokens 512".split()
    own = {"SGLANG_USE_CPU_ENGINE": "1", "SGLANG_HOST_IP": "127.0.0.1", "HF_HUB_OFFLINE": "1"}
    log = box.root / f"start-{port}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            env=box.environment | own | {"LD_PRELOAD": DRIVER} | variables,
            cwd=box.root,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        eventually(lambda: server.poll() is not None or READY in log.read_text(), 600)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    return READY in log.read_text(), log.read_text()
