"""A build of llama.cpp, as `check` is asked about it."""

import json

from harness import installed_engine


class Build:
    def __init__(self, box, number):
        self.box, self.number = box, number
        self.prefix = installed_engine(f"llama.cpp-{number}")
        self.engine = f"llama.cpp={self.prefix}"
        # The tests share one cache, so that each build lists its architectures only once.
        box.environment["ARCHREG_CACHE_DIR"] = str(box.root.parent / "llama.cpp-cache")

    def leave_server_behind(self):
        """From now on it is a library with no llama-server beside it."""
        (folder := self.box.root / "alone").mkdir()
        for library in (self.prefix / "lib").iterdir():
            (folder / library.name).symlink_to(library)
        (folder / "libllama.so").unlink()
        (folder / "libllama.so").write_bytes((self.prefix / "lib/libllama.so").read_bytes())
        self.engine = f"llama.cpp={folder}/libllama.so"

    def write(self, model, name="m.gguf"):
        return model.write(self.box.root / name)

    def answer(self, *words, **variables):
        finished = self.box.text("check", "--json", "--engine", self.engine, *words, **variables)
        return json.loads(finished.stdout)

    def check(self, path, *arguments, **variables):
        answer = self.answer(path, *(["--", *arguments] if arguments else []), **variables)
        return next(iter(answer["results"]), answer)

    def fit(self, *words):
        finished = self.box.text("fit", "--json", "--engine", self.engine, *words)
        assert finished.stdout, finished.stderr
        return json.loads(finished.stdout)["plans"]
