"""An engine small enough to test the core with. It loads the tensors that its config lists."""

import argparse
import ctypes
import json
import os
import socket
import struct
import sys
import time
from functools import partial
from pathlib import Path

from archreg_worker.engine import Description, Engine
from archreg_worker.rehearsal import NeedsDeviceError


def parse(arguments):
    parser = argparse.ArgumentParser()
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--context", type=int, default=1024)
    for flag in ("--draft", "--template", "--api-key", "--parser", "--tokenizer"):
        parser.add_argument(flag)
    for flag in ("--tokenizer-revision", "--code-revision"):
        parser.add_argument(flag)
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise ValueError(f"unrecognized arguments: {' '.join(unknown)} in {arguments}")
    return options


def shapes_in(path):
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length)) if length < 1 << 20 else {}
    ends = [tensor["data_offsets"][1] for tensor in header.values()]
    if not ends or path.stat().st_size != 8 + length + max(ends):
        raise OSError("cannot read the header")
    return {name: tensor["shape"] for name, tensor in header.items()}


def attempt(action):
    try:
        action()
    except OSError as error:
        return type(error).__name__
    return "done"


class Adapter(Engine):
    def __init__(self):
        self.version = "1.0"
        self._importer = os.getpid()
        self.modules = {"RoseForCausalLM": "json"}

    def describe(self, name):
        return Description({"supports_lora": True}) if name in self.modules else None

    def rehearse(self, rehearsal):
        folder = Path(rehearsal.model)
        if folder.name == "unlucky":
            os.abort()
        with rehearsal.stage("config"):
            options = parse(rehearsal.arguments)
            config = json.loads((folder / "config.json").read_text())
            if options.template and "{%" in Path(options.template).read_text():
                raise ValueError("the template is not closed")
            if options.parser not in (None, "rose"):
                raise ValueError(f"no parser {options.parser}")
            if config.get("activation", "gelu") != "gelu":
                raise ValueError(f"no activation {config['activation']}")
            if config.get("is_gpu_build"):
                rehearsal.choose_gpu()
            self._misbehave(rehearsal, config)
            while "waits_for" in config and not os.path.exists(config["waits_for"]):
                time.sleep(0.02)
        self._load_tokenizer(rehearsal, Path(options.tokenizer or folder), config)
        with rehearsal.stage("build"):
            assert config.get("heads", 4) % options.ranks == 0
            if config.get("needs_device"):
                raise NeedsDeviceError("its kernel needs a GPU")
            rehearsal.report_architecture("RoseForCausalLM")
            rehearsal.report_memory(
                weights_bytes=config.get("bytes", 1 << 20) // options.ranks,
                kv_bytes_per_token=1 << 10,
                context_length=options.context,
            )
        with rehearsal.stage("weights"):
            self._load(rehearsal, folder, config["tensors"])
            assert not config.get("has_bug")
            if options.draft:
                rehearsal.note("part", "the draft model")
                self._load(rehearsal, Path(json.loads(options.draft)["model"]), config["tensors"])

    def _load_tokenizer(self, rehearsal, folder, config):
        reason = f"imported by {self._importer}" if config.get("tells_importer") else "it has none"
        if not (folder / "tokenizer.json").exists():
            rehearsal.skip("tokenizer", reason)
        elif config.get("tells_importer"):
            rehearsal.waive("tokenizer", reason)
        else:
            with rehearsal.stage("tokenizer"):
                json.loads((folder / "tokenizer.json").read_text())

    def _misbehave(self, rehearsal, config):
        if config.get("crashes"):
            print("no activation needed", file=sys.stderr, flush=True)
            ctypes.string_at(0)
        if config.get("reads_lost_internals"):
            print(json.no_such_function)
        if "tries" in config:
            names = dict(globals())
            seen = [attempt(partial(exec, each, names)) for each in config["tries"]]
            rehearsal.leave_unjudged("tokenizer", json.dumps(seen))
        if "outside" not in config:
            return
        folder = Path(rehearsal.model)
        seen = {
            "files": {path.name: path.read_bytes()[-8:].hex() for path in folder.iterdir()},
            "outside": attempt(Path(config["outside"]).touch),
            "skeleton": attempt((folder / "new").touch),
            "scratch": attempt(Path(rehearsal.scratch, "new").touch),
            "connection": attempt(lambda: socket.create_connection(("127.0.0.1", config["port"]))),
            "lookup": attempt(lambda: socket.getaddrinfo("orchid.localhost", 1)),
            "variable": os.environ.get("ORCHID_COLOUR"),
        }
        rehearsal.leave_unjudged("tokenizer", json.dumps(seen))

    def _load(self, rehearsal, folder, wanted):
        path = folder / "rose.safetensors"
        if not path.exists():
            return rehearsal.skip("weights", "there are none")
        rehearsal.note("file", str(path))
        found = shapes_in(path)
        rehearsal.note("file", "")
        rehearsal.report_loaded(len(wanted), wanted.keys() - found.keys())
        faults = [name for name in found if found[name] != wanted.get(name)]
        for name in faults:
            fault = "misshapen" if name in wanted else "unexpected"
            rehearsal.report_tensor(fault, name, found[name], wanted.get(name))
        assert not faults
        return None
