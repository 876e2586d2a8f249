"""Runs the benchmarks that are named, each in an empty folder. See `run`."""

import os
import sys
import tempfile

import deployment_files
import fixes
import growth
import launches
import many_models
import native_plugins
import real_engines
import rehearsals
import serving
import values

BENCHMARKS = {
    "native": native_plugins.native,
    "daemon": native_plugins.daemon_speed,
    "scale": native_plugins.scale,
    "growth": growth.growth,
    "check": real_engines.check,
    "rehearsal": rehearsals.rehearsal,
    "memory": rehearsals.memory,
    "fixes": fixes.fixes,
    "files": deployment_files.files,
    "serving": serving.serving,
    "values": values.values,
    "hub": many_models.hub,
    "many": many_models.many,
    "warm": many_models.warm,
    "vllm": real_engines.vllm,
    "run": launches.run,
    "explain": launches.explain,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= BENCHMARKS.keys():
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    os.environ.update(ARCHREG_CONFIG="/dev/null", ARCHREG_CACHE_DIR="cache", ARCHREG_SERVER="")
    os.environ.update(VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1")
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            BENCHMARKS[name]()
