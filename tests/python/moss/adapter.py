"""An engine with a guide to fixes, and a program that really fails as its rehearsal does.

Run as a script, this file is that program.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

LONGEST = 8192
BYTES_PER_TOKEN = 1 << 20


class Parser(argparse.ArgumentParser):
    def __init__(self):
        super().__init__(allow_abbrev=False)
        self.add_argument("--context", type=int, default=LONGEST)
        self.add_argument("--ranks", type=int, default=1)
        self.add_argument("--dtype", choices=["half", "float"])
        self.add_argument("--trust-remote-code", action="store_true")
        for flag in ("--api-key", "--name", "--worker-cls"):
            self.add_argument(flag)

    def error(self, message):
        raise ValueError(message)


def configure(model, arguments):
    config = json.loads(Path(model, "config.json").read_text())
    options = Parser().parse_args(arguments)
    if not os.environ.get("MOSS_PACE", "0").isdigit():
        raise ValueError("MOSS_PACE is no number")
    if config.get("needs_pace") and "MOSS_PACE" not in os.environ:
        raise ValueError("the kernels are too fast")
    if config.get("is_cut"):
        raise ValueError("the weights are cut")
    if 4 % options.ranks:
        raise ValueError("4 heads cannot be split so")
    return config, options


if __name__ == "__main__":
    exec(os.environ.get("BEFORE_MOSS", ""))
    if not Path(sys.argv[2]).is_dir():
        Parser().parse_args(sys.argv[3:])
    configure(sys.argv[2], sys.argv[3:])
    print("moss is ready", flush=True)
    exec(os.environ.get("AFTER_MOSS", ""))
    sys.exit()

from archreg_worker.engine import Description, Engine  # noqa: E402
from archreg_worker.options import report_options  # noqa: E402


class Adapter(Engine):
    def __init__(self):
        self.version = "1.0"
        self.modules = {"RoseForCausalLM": "json"}

    def describe(self, name):
        return Description({}) if name in self.modules else None

    def rehearse(self, rehearsal):
        with rehearsal.stage("config"):
            report_options(rehearsal, Parser())
            config, options = configure(rehearsal.model, rehearsal.arguments)
            while config.get("hangs"):
                time.sleep(1)
            if config.get("needs_trust") and not rehearsal.trusts_remote_code:
                raise RuntimeError("its code is not trusted")
            gpu = rehearsal.choose_gpu() if "gibibytes" in config else None
        rehearsal.waive("tokenizer", "it has none")
        with rehearsal.stage("build"):
            rehearsal.report_architecture("RoseForCausalLM")
        rehearsal.waive("weights", "it has none")
        with rehearsal.stage("memory"):
            weights = (config.get("gibibytes", 0) << 30) // options.ranks
            total = gpu.memory_bytes if gpu else 1 << 40
            per_token = BYTES_PER_TOKEN // options.ranks
            tokens = max(total - weights, 0) // per_token
            rehearsal.report_memory(
                devices=options.ranks,
                device_bytes=total,
                usable_bytes=total,
                weights_bytes=weights,
                kv_bytes_per_token=per_token,
                kv_bytes=per_token * options.context,
                kv_available_bytes=total - weights,
                kv_tokens=tokens,
                context_length=options.context,
                model_context_length=LONGEST,
                max_context_length=min(tokens, LONGEST),
            )
            if tokens < options.context:
                raise ValueError("no room for the cache")
