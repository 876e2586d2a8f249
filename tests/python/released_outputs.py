"""What scripts written against a release rely on: its commands, routes and library calls.

To keep a release's real outputs, run this file with ARCHREG_BUILD_DIR set to a build of it:
    released_outputs.py tests/compatibility/VERSION
"""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from harness import ARCHREG, BUILD, CRASH_AT_EXIT, Sandbox, on_load
from model_files import gguf

NATIVE = "--plugin-file libkept.so --plugin-dir plugins"
ENGINE = "--engine vllm=env/bin/python"
COMMANDS = [
    *(f"query {name} {NATIVE}" for name in ("Working", "Workin", "Broken", "Exits", "Needy")),
    f"query Working --require count=1 {NATIVE}",
    f"query Working --require absent {NATIVE}",
    f"query Working --env KEPT_MOOD=declining {NATIVE}",
    f"query Working --env LD_PRELOAD=./libtracer.so {NATIVE} --plugin libkept",
    f"list {NATIVE}",
    f"snapshot {NATIVE}",
    "diff snapshot.json --plugin-file libkept.so --env KEPT_MOOD=failing",
    f"check model.gguf {NATIVE}",
    f"check cut.gguf {NATIVE}",
    "inspect libkept.so",
    "inspect plugins/libhelper.so",
    "inspect plugin.c",
    *(
        f"query {name}ForCausalLM {ENGINE}"
        for name in ("Llama", "Needy", "Raises", "Old", "Moved", "Lama")
    ),
    f"query LlamaForRewardModel {ENGINE}",
    f"list {ENGINE}",
    f"check config.json {ENGINE}",
    "check -- remote.json",
    f"check remote.json {ENGINE}",
    f"cache warm {NATIVE}",
    f"cache explain {NATIVE}",
    "config --jobs 1 --engine VLLM=env",
    "config --engine nosuch=env",
    "health --socket absent",
    # Every command took every setting, even one that it had no use for.
    "cache prune --timeout 5 --plugin x --ptrace false --token-file x",
    "run --report report.json --hash md5 -- ./absent",
    "query",
]
ROUTES = ["/v1/architectures/Working", "/v1/architectures", "/v1/plugins", "/v1/absent"]

# These differ between hosts and runs. Only their presence and their type are promised.
VARYING = {"key", "algorithm", "backtrace", "searched", "proof", "validated_at", "error", "pid"}


def prepare(box, folder):
    shutil.copytree(folder, box.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("cache"))
    box.library("libkept.so", "", "plugin.c")
    box.library("libtracer.so", CRASH_AT_EXIT)
    box.plugin("libexits", "Exits", on_load('fputs("no\\n", stderr); exit(3);'))
    needed = box.library("libgone.so", "", "-Wl,-soname=libgone.so")
    box.plugin("libneedy", "Needy", "", "-Wl,--no-as-needed", needed)
    needed.unlink()
    box.library("plugins/libhelper.so", "")
    box.write("model.gguf", gguf({"general.architecture": "Working"}))
    box.write("cut.gguf", gguf({"general.architecture": "Working"})[:-9])
    box.write("config.json", '{"architectures": ["LlamaForCausalLM"], "model_type": "llama"}')
    box.write("remote.json", '{"architectures": ["Own"], "auto_map": {"AutoModel": "a.B"}}')
    box.install_miniature_vllm()
    box.model("needy", "import absent")
    box.model("raises", "raise KeyError('on purpose')")
    box.options = shlex.split(NATIVE)


def _steady(value):
    if isinstance(value, list):
        return [_steady(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: type(item).__name__ if key in VARYING or key.endswith("stack") else _steady(item)
        for key, item in value.items()
    }


def _portable(box, text):
    places = {box.site: "$SITE", box.root: "$ROOT", BUILD: "$BUILD"}
    for place, name in places.items():
        text = text.replace(str(place), name)
    return text


def command_outputs(box):
    outputs = {}
    for line in COMMANDS:
        words = shlex.split(line)
        words.insert(words.index("--") if "--" in words else len(words), "--json")
        finished = box.run(ARCHREG, *words)
        printed = json.loads(_portable(box, finished.stdout or finished.stderr))
        if words[0] in ("list", "query", "check") and "env/bin/python" in line:
            shutil.rmtree(box.root / "cache")  # Bytecode decides whether the next one would hit.
        outputs[line] = {"exit": finished.returncode, "printed": _steady(printed)}
    return outputs


def route_outputs(box):
    with box.daemon("--refresh") as daemon:
        daemon.settled("/v1/architectures")
        replies = {route: daemon.request(route) for route in ROUTES}
    return {
        route: {
            "status": reply.status,
            "body": _steady(json.loads(_portable(box, reply.body.decode()))),
        }
        for route, reply in replies.items()
    }


def client_output(box):
    library = BUILD / "lib"
    built = box.run("cc", "client.c", f"-L{library}", "-larchreg", f"-Wl,-rpath={library}")
    assert built.returncode == 0, built.stderr
    return _portable(box, box.run("./a.out").stdout).splitlines()


if __name__ == "__main__":
    kept = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        sandbox = Sandbox(Path(scratch))
        prepare(sandbox, kept)
        recorded = {
            "commands": command_outputs(sandbox),
            "routes": route_outputs(sandbox),
            "client": client_output(sandbox),
        }
    (kept / "outputs.json").write_text(json.dumps(recorded, indent=1) + "\n")
