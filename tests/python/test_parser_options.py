"""What an adapter tells the search for a fix about its engine's parser."""

import argparse
import enum
import sys

import pytest
from harness import BUILD

sys.path.insert(0, str(BUILD / "lib/archreg/python"))
from archreg_worker.options import options_of


class Kind(enum.Enum):
    PLAIN = "plain"


@pytest.mark.parametrize(
    ("names", "settings", "lines"),
    [
        (["-tp", "--tensor", "--split"], {}, ["--tensor,--split,-tp 1"]),
        (["--eager"], {"action": "store_true"}, ["--eager 0"]),
        (["--no-wait"], {"action": "store_false"}, ["--no-wait 0"]),
        (["--log"], {"action": argparse.BooleanOptionalAction}, ["--log 0", "--no-log 0"]),
        (["--adapters"], {"nargs": "+"}, ["--adapters +"]),
        (["--pair"], {"nargs": 2}, ["--pair 2"]),
        (["--rank"], {"choices": [1, 8, None]}, ["--rank 1 1,8"]),
        (["--kind"], {"choices": [Kind.PLAIN, "a b", "a,b", ""]}, ["--kind 1 plain"]),
        (["--method"], {}, ["--method 1 awq,gptq"]),
        (["model"], {}, []),
    ],
)
def test_an_option_is_its_names_count_and_choices(names, settings, lines):
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument(*names, **settings)
    assert list(options_of(parser, {"--method": ["awq", "gptq", "awq"]})) == lines


def test_a_negation_that_the_help_hides_is_no_name_of_its_switch():
    parser = argparse.ArgumentParser(add_help=False)
    action = parser.add_argument("--enable-x", "--no-enable-x", "--disable-x", action="store_true")
    action.negative_option_strings = {"--no-enable-x", "--disable-x"}
    action.option_strings = ["--enable-x", "--disable-x"]
    assert list(options_of(parser)) == ["--enable-x 0", "--no-enable-x,--disable-x 0"]
