"""Changes a real engine under its adapter, and leaves its installation as it is."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from control_models import WIDTH, hugging_face
from harness import ARCHREG, installed_engine

KEY = "model.layers.1.self_attn.k_proj.weight"

# As sitecustomize, it edits the engine's sources as they are imported.
EDITOR = """
import importlib.machinery, re
loader = importlib.machinery.SourceFileLoader
stock = loader.get_code
def get_code(self, name):
    edits = [edit for place, *edit in {edits!r} if "-packages/" + place in self.path]
    text = changed = self.get_data(self.path).decode() if edits else ""
    for old, new in edits:
        changed = re.sub(old, new, changed)
    return stock(self, name) if changed == text else self.source_to_code(changed, self.path)
loader.get_code = get_code
"""


@dataclass
class Change:
    edits: list  # Each is the start of a path, a regular expression and its replacement.
    mention: str = ""  # The sound model is not judged, with these words. Without any, it starts.


def renamed(place, name):
    return Change([(place, rf"\b{name}\b", f"new{name}")], name)


def answers_of(box, *words):
    finished = box.run(ARCHREG, "check", "--json", "--experiment-budget", "0", *box.options, *words)
    return json.loads(finished.stdout)["models"]


def assert_no_wrong_verdict(answers, mention):
    """The first answer is about a sound model, and the others about broken ones."""
    sound, *broken = answers
    print(*(each["verdict"] for each in answers), (sound["diagnosis"] or {}).get("summary"))
    assert sound["verdict"] == ("not_judged" if mention else "starts"), sound["diagnosis"]
    reasons = sound["results"][0].get("rehearsal", {}).get("reasons")
    assert mention in json.dumps([sound["diagnosis"], reasons])
    assert "starts" not in [each["verdict"] for each in broken]


def try_python_engine(box, kind, installation, change):
    prefix = installed_engine(installation)
    packages = next(prefix.glob("lib/*/site-packages"))
    for place, old, _ in change.edits:
        files = [packages / place] if place.endswith(".py") else (packages / place).rglob("*.py")
        assert any(re.search(old, each.read_text()) for each in files), f"{old} is not in {place}"
    box.use_python(prefix, kind)
    box.write("edits/sitecustomize.py", EDITOR.format(edits=change.edits))
    box.environment |= {
        "PYTHONPATH": str(box.root / "edits"),
        "ARCHREG_TIMEOUT": "600",
        # The tests share one cache, so that an engine's libraries are hashed only once.
        "ARCHREG_CACHE_DIR": str(box.root.parent / "changed-engines-cache"),
    }
    models = [
        hugging_face(box.root / "sound", {"rms_norm_eps": 1e-5}),
        hugging_face(box.root / "misshapen", shapes={KEY: [WIDTH // 2, WIDTH]}),
        hugging_face(box.root / "oversized", shapes={KEY: [WIDTH * 2, WIDTH]}),
        hugging_face(box.root / "lacking", shapes={KEY: None}),
    ]
    assert_no_wrong_verdict(answers_of(box, "--device", "H100", *models), change.mention)


class LlamaCppCopy:
    """A prefix of links to an installed one, in which a file can be changed."""

    # Whoever imports the new name gets the function of the old one.
    FORWARDER = """
        #include <dlfcn.h>
        void {new}(void) {{
          void* arguments = __builtin_apply_args();
          void (*real)() = dlsym(dlopen("libllama.so.0", RTLD_LAZY | RTLD_NOLOAD), "{old}");
          __builtin_return(__builtin_apply(real, arguments, 512));
        }}"""

    def __init__(self, box, installation):
        self.box, self.prefix = box, box.root / "prefix"
        installed = installed_engine(installation)
        for path in (installed / "bin/llama-server", *(installed / "lib").iterdir()):
            link = self.prefix / path.relative_to(installed)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(os.readlink(path) if path.is_symlink() else path)
        # These two find the rest by their own real paths.
        self._own("bin/llama-server")
        self._own("lib/libllama.so")
        box.options = ["--engine", f"llama.cpp={self.prefix}"]

    def _own(self, name):
        path = self.prefix / name
        while path.is_symlink() and not Path(os.readlink(path)).is_absolute():
            path = path.with_name(os.readlink(path))
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content)
        path.chmod(0o755)
        return path

    def reword(self, name, old):
        """Changes the first letter of a name or a text in one file, and gives the new text."""
        path, new = self._own(name), f"X{old[1:]}"
        content = path.read_bytes()
        assert f"{old}\0".encode() in content
        path.write_bytes(content.replace(f"{old}\0".encode(), f"{new}\0".encode()))
        return new

    def rename_import(self, old, *names):
        """The engine works as before, but these files call the function by another name."""
        [new] = {self.reword(name, old) for name in names}
        forwarder = self.box.library("libforwarder.so", self.FORWARDER.format(old=old, new=new))
        self.box.environment["LD_PRELOAD"] = str(forwarder)

    def remove(self, name):
        (self.prefix / name).unlink()
