"""Holds `archreg check -f` against other people's deployment files. README.md has the grades."""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from .logs import BUILD, Label, read_index

INDEX = Path(__file__).with_name("files.tsv")
GRADES = ["right", "not judged", "misread", "skipped", "extra"]
# With an engine, a mount or a device, a launch that is held up by one of these would be judged.
_WAS_READ = re.compile(
    "not installed|names no version|takes the host's|nothing tells which|before it starts"
    "|cannot reach|which GPU"
)

Answer = dict[str, Any]


def digest(model: str | None, arguments: list[str], open_places: list[int]) -> str:
    """Place 0 is the model. The words are their owners', so the index holds only this."""
    words = [model, *arguments]
    known = [None if place in open_places else word for place, word in enumerate(words)]
    return hashlib.sha256(json.dumps(known).encode()).hexdigest()[:12]


def is_right(label: Label, launch: Answer) -> bool:
    open_places = [int(each) for each in label["open"].split(",") if each]
    return (
        launch["engine"] == label["engine"]
        and launch["arguments"] is not None
        and digest(launch["model"], launch["arguments"], open_places) == label["words"]
        and (launch["version"] or "").partition(".post")[0] == label["version"]
        and ("" if launch["gpus"] is None else str(launch["gpus"])) == label["gpus"]
    )


def _was_read(answer: Answer) -> bool:
    return bool(_WAS_READ.search(answer["diagnosis"]["summary"]))


def grades(labels: list[Label], answers: list[Answer]) -> list[tuple[str, int]]:
    """Each with its line."""
    left, missed, graded = list(answers), [], []
    for label in labels:
        found = next((each for each in left if is_right(label, each["launch"])), None)
        if found is None:
            missed.append(int(label["line"]))
        else:
            left.remove(found)
            graded.append(("right", int(label["line"])))
    for line in missed:
        if not left:
            graded.append(("skipped", line))
            continue
        left.sort(key=lambda each: abs(each["source"]["line"] - line))
        graded.append(("misread" if _was_read(left.pop(0)) else "not judged", line))
    return graded + [("extra", each["source"]["line"]) for each in left]


def _answers(path: Path, cache: str) -> list[Answer]:
    command = [str(BUILD / "bin/archreg"), "check", "--json", "--cache-dir", cache, "-f", path.name]
    variables = {"HOME": "/home/user", "PATH": "/nowhere", "ARCHREG_CONFIG": "/dev/null"}
    printed = subprocess.run(command, cwd=path.parent, env=variables, capture_output=True).stdout
    answers: list[Answer] = json.loads(printed).get("models", [])
    return answers


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tools/accuracy files", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each repository as OWNER+NAME")
    parser.add_argument("--part", action="append", help="only this part of the index")
    options = parser.parse_args(arguments)
    files: dict[Path, list[Label]] = defaultdict(list)
    for label in read_index(INDEX):
        if not options.part or label["part"] in options.part:
            place = options.folder / label["repository"].replace("/", "+") / label["path"]
            files[place].append(label)
    absent = [path for path in files if not path.is_file()]
    for path in absent:
        print("absent: {repository} {commit} {path}".format(**files[path][0]), file=sys.stderr)
    if absent or not files:
        return 2
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as cache:
        for path, labels in files.items():
            for grade, line in grades(labels, _answers(path, cache)):
                counts[labels[0]["part"]][grade] += 1
                if grade != "right":
                    print(f"{grade}: {path}:{line}")
    print("part", *GRADES, sep="\t")
    for part, own in counts.items():
        print(part, *(own[grade] for grade in GRADES), sep="\t")
    return int(any(own["misread"] + own["skipped"] for own in counts.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
