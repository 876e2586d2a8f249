"""The `archreg check` line that `explain` offers for a real launch, as a user would run it."""

import json
import shlex

from harness import ARCHREG


def offered_line(box, launch, echoes=False):
    """Gives the line, and all the text that `explain` prints."""
    script = f'exec 2>&1; {"set -x;" if echoes else ""} "$@"'
    log = box.run("bash", "-c", script, "bash", *launch).stdout
    report = json.loads(box.run(ARCHREG, "explain", "--json", stdin=log).stdout)
    line = report["diagnosis"]["evidence"]["check_command"]
    text = box.run(ARCHREG, "explain", stdin=log).stdout
    assert line in text
    return line, text


def paste_line(box, line):
    """Gives the diagnosis."""
    script = f"PATH=$PATH:{shlex.quote(str(ARCHREG.parent))}; {line}"
    answer = json.loads(box.run("bash", "-c", script, ARCHREG_JSON="true").stdout)
    assert answer.get("diagnosis"), (line, answer)
    return answer["diagnosis"]
