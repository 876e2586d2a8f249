"""Runs the benchmarks that are named, each in an empty folder. See `run`."""

import os
import sys
import tempfile

import launches
import native_plugins
import real_engines
import rehearsals

BENCHMARKS = {
    "native": native_plugins.native,
    "daemon": native_plugins.daemon_speed,
    "scale": native_plugins.scale,
    "check": real_engines.check,
    "rehearsal": rehearsals.rehearsal,
    "vllm": real_engines.vllm,
    "run": launches.run,
    "explain": launches.explain,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= BENCHMARKS.keys():
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    os.environ.update(ARCHREG_CONFIG="/dev/null", ARCHREG_CACHE_DIR="cache", ARCHREG_SERVER="")
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            BENCHMARKS[name]()
