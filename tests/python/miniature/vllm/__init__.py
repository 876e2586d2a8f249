"""Has the shape of vLLM's registry, but imports in milliseconds and can be broken at will."""

import os

__version__ = "0.1"

with open(os.path.expanduser("~/imports"), "a") as log:
    log.write("vllm\n")
