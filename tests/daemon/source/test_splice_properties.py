"""The edit that accept makes, in files of many shapes."""

import textwrap

from hypothesis import given, settings
from hypothesis import strategies as st

from skyd_daemon.source.splice import splice
from skyd_daemon.source_api import FunctionLocation, Splice
from tests.support.properties import seeded

NEIGHBOURS = [
    "import os\n",
    "# é😀 trailing spaces   \n",
    "\n\n",
    "\f\n",
    "floor = 'mine'\n",
    "helper = 'mine'\n",
    "TEXT = '''\ndef f(x):\n\u2028\n'''\n",
    "def other( a,b ):\n\treturn a\n",
    "class Twin:\n  def f(self): return 0\n",
]
AROUND = st.lists(st.sampled_from(NEIGHBOURS), max_size=4).map("".join)
INDENTS, NEWLINES = st.sampled_from(["  ", "    ", "\t"]), st.sampled_from(["\n", "\r\n"])
HELPER = "from math import floor\n\ndef helper(x):\n    return floor(x)\n\n"


@settings(seeded, max_examples=60)
@given(AROUND, AROUND, INDENTS, NEWLINES, st.booleans(), st.booleans())
def test_the_function_changes_and_every_other_line_and_name_stays(before, after, indent, newline, is_method, ends_bare):
    old, new = f"def f(x):\n{indent}return 'old'\n", "def f(x):\n    return helper(x)\n"
    if is_method:
        old, new = f"class C:\n{textwrap.indent(old, indent)}", f"class C:\n{textwrap.indent(new, '    ')}"
    text = (before + old + after).removesuffix("\n" * ends_bare).replace("\n", newline)
    edited = splice(Splice(FunctionLocation(text, "C.f" if is_method else "f", 0), HELPER + new))
    remaining = iter(edited.split("\n"))
    assert all(line in remaining for line in text.split("\n") if "'old'" not in line)
    assert edited.count("\n") == edited.count(newline)
    exec(text, was := {}), exec(edited, now := {})
    assert (now["C"].f if is_method else now["f"])(2.5) == 2
    assert all(now[name] == value for name, value in was.items() if isinstance(value, str))
