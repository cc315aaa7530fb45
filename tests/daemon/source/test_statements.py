"""Only the statements that bear on a function are parsed, and the file is understood as if all were."""

import libcst as cst
import pytest

from skyd_daemon.source import names, statements
from skyd_daemon.source.extract import extract
from skyd_daemon.source.inspect_function import inspect
from skyd_daemon.source.splice import splice
from skyd_daemon.source_api import Extract, FunctionLocation, Inspect, Splice

ODD = '''\
# licence
import os.path as p, re; from a import b
\u00b5 = 3  # c:\\
      # more
TEXT = """
def f(): ...
"""
try:
  x, *y = [z for z in (1, 2)]
  # foot
except OSError as error:
  def g(): local = 1

print([found := 1])
# lead
@g
class C: inner = 1
'''
UNRELATED = "".join(f"def other_{number}(x):\n    return x + {number}\n\n\n" for number in range(20))
MODULE = (
    f"import os\n\nTABLE = [1]\nUNUSED = [2]\nTABLE.append(3)\n{UNRELATED}def f(x):\n    return other_7(TABLE[x])\n"
)


@pytest.mark.parametrize("text", [ODD, ODD.replace("; ", "; \\\n"), ODD + "type Later = int\n"])
def test_each_statement_is_the_one_that_libcst_finds_in_the_whole_file(text):
    found, expected = statements.split(text), cst.parse_module(text).body
    assert "".join(statement.text for statement in found) == text
    assert [statement.binds for statement in found] == [names.bound(node) for node in expected]
    assert [type(statement.node) for statement in found] == [type(node) for node in expected]


def test_unrelated_code_is_never_parsed_even_in_a_copy_of_the_whole_file(monkeypatch):
    parsed, parse_module = [], cst.parse_module
    monkeypatch.setattr(cst, "parse_module", lambda text: parsed.append(text) or parse_module(text))
    place = FunctionLocation(MODULE, "f", 0)
    rewritten = MODULE.replace("TABLE[x]", "TABLE[x + 0]")

    context = inspect(Inspect("m.py", MODULE, "f", None)).context
    rewrite = extract(Extract(place, rewritten, any_name=False, whole=True))

    assert context == "TABLE = [1]\nTABLE.append(3)\n\n\ndef other_7(x):\n    return x + 7"
    assert splice(Splice(place, rewrite.source)) == rewritten
    assert not [text for text in parsed if "UNUSED" in text or "other_8" in text]


@pytest.mark.parametrize(("old", "new"), [("x + 8", "x + 9"), ("TABLE = [1]\n", ""), ("UNUSED = [2]", "os = 2")])
def test_a_change_among_the_unparsed_statements_is_still_seen(old, new):
    request = Extract(FunctionLocation(MODULE, "f", 0), MODULE.replace(old, new), any_name=False, whole=True)
    assert extract(request).is_part_of_more
