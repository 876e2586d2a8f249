"""The manual's pages, and the blocks of code in them."""

import re

from harness import SOURCE

PATTERNS = ("*.md", "docs/*.md", "plugins/*/*.md", "examples/*/*/*.md", "tests/*/README.md")
PAGES = sorted(str(path.relative_to(SOURCE)) for each in PATTERNS for path in SOURCE.glob(each))


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", (SOURCE / page).read_text(), re.M | re.S)
    return [text for kind, text in found if kind == language]


def assert_shown(sample, output):
    """Each line of a sample is in the output, in order. "..." stands for any lines."""
    rest = iter(output.splitlines())
    for line in sample.splitlines():
        assert line.strip() == "..." or line in rest, f"{line}\nis not in\n{output}"
