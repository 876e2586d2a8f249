"""An engine small enough to test the searches with. Its config gives its sizes in GiB."""

import argparse
import json
import os
import time
from pathlib import Path

from archreg_worker.engine import Description, Engine
from archreg_worker.options import report_options

GIB = 1 << 30
TOKEN_BYTES = 1 << 17


def parse(rehearsal):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--context", type=int)
    for flag in ("--dtype", "--api-key", "--name"):
        parser.add_argument(flag)
    report_options(rehearsal, parser)
    options, unknown = parser.parse_known_args(rehearsal.arguments)
    if unknown:
        raise ValueError(f"unrecognized arguments: {' '.join(unknown)}")
    return options


class Adapter(Engine):
    def __init__(self):
        self.version = "1.0"
        self.modules = {"FernForCausalLM": "json"}

    def describe(self, name):
        return Description({}) if name in self.modules else None

    def rehearse(self, rehearsal):
        with rehearsal.stage("config"):
            gpu = rehearsal.choose_gpu()
            options = parse(rehearsal)
            config = json.loads(Path(rehearsal.model, "config.json").read_text())
            rehearsal.report_memory(model_context_length=config["context"])
            if not os.environ.get("FERN_PORT", "1").isdigit():
                raise ValueError("FERN_PORT is refused")
            if gpu.capability < (8, 0) and options.dtype != "half":
                raise ValueError("this GPU lacks bfloat16")
            while options.context and not os.path.exists(config.get("waits_for", "/")):
                time.sleep(0.02)
        rehearsal.waive("tokenizer", "it has none")
        with rehearsal.stage("build"):
            rehearsal.report_architecture("FernForCausalLM")
        with rehearsal.stage("weights"):
            if config.get("is_cut"):
                raise ValueError("a shard is cut")
        with rehearsal.stage("memory"):
            self._size(rehearsal, gpu, config, options)

    def _size(self, rehearsal, gpu, config, options):
        weights, per_token = config["size"] * GIB // options.ranks, TOKEN_BYTES // options.ranks
        context, room = options.context or config["context"], gpu.memory_bytes - weights
        rehearsal.report_memory(
            device_bytes=gpu.memory_bytes,
            usable_bytes=gpu.memory_bytes,
            devices=options.ranks,
            weights_bytes=weights,
            context_length=context,
            kv_bytes=context * per_token,
            kv_available_bytes=room,
            kv_tokens=max(room, 0) // per_token,
            max_context_length=max(room, 0) // per_token,
        )
        if context * per_token > room:
            rehearsal.note("shortage", "sequence")
            raise ValueError("no room")
