"""A change that lies behind objects is also compared where the tests enter the project, with their plain data."""

import pytest

from tests.support.repositories import check_change

pytestmark = pytest.mark.slow

PARSER = """
import re, threading

class Line:
    def __init__(self, text):
        self.text, self.lock = text, threading.Lock()

def is_number(line):
    {}

def count_numbers(text):
    return sum(is_number(Line(part)) for part in text.split(","))
"""
TESTS = """
from parsing import count_numbers

def test_it():
    assert count_numbers("12,one,3 apples") == 1
    assert count_numbers("7") == 1
    assert count_numbers("no 5 here") == 0
"""


def check(rpc, project, before, after):
    files = {"parsing.py": PARSER.format(before), "test_parsing.py": TESTS}
    return check_change(rpc, project, files, {"parsing.py": PARSER.format(after)})


def test_a_difference_on_a_text_that_no_test_has_is_found(rpc, project):
    found = check(rpc, project, "return line.text.isdigit()", "return line.text.strip().isdigit()")
    assert (found["verdict"], "count_numbers(" in found["reproducer"]) == ("different", True)


def test_that_difference_is_found_when_the_change_is_faster_too(rpc, project):
    found = check(
        rpc, project, "return all([line.text.isdigit() for _ in range(200)])", "return line.text.strip().isdigit()"
    )
    assert (found["verdict"], "count_numbers(" in found["reproducer"]) == ("different", True)


def test_a_gain_on_a_long_run_of_one_piece_is_found_and_named(rpc, project):
    matching = "return bool(re.fullmatch(r'{}', line.text))"
    found = check(rpc, project, matching.format(r"(\d+)+"), matching.format(r"\d+"))
    assert (found["verdict"], "times in a row" in found["timing"]["workload"]) == ("faster", True), found["timing"]
