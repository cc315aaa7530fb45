"""Code that changes more than its function: what is judged must be what was given."""

import pytest

from skyd_daemon.source.extract import extract
from skyd_daemon.source.merge import merge
from skyd_daemon.source.sections import apply_section, find_sections
from skyd_daemon.source_api import ApplySection, EditableFile, Extract, FindSections, FunctionLocation, Merge
from skyd_protocol import rewrites
from skyd_protocol.errors import Refused

VALUES = "A = 1\nB = A\nA = 2\nT = [1]\nT.append(2)\n\ndef g():\n    return 0\n\ndef f(x):\n    return x, B, T\n"
CLASS = """\
@total_ordering
class C:
    a: int
    b: int

    def __init__(self):
        self.n = 1

    def __len__(self):
        return 1

    def g(self):
        return 2

    def f(self, x):
        return x in _K
"""
HELPER = "import re\n\ndef _h(x):\n    return x\n\ndef f(x):\n    return re.escape(_h(x))\n\ndef g():\n    return 1\n"


def judged(text, name, code):
    place = FunctionLocation(text, name, 0)
    assert extract(Extract(place, code, any_name=False, whole=True)).is_part_of_more
    return merge(Merge(place, code))


@pytest.mark.parametrize(
    ("text", "name", "old", "new"),
    [
        (VALUES, "f", "B = A\nA = 2\n", "A = 2\nB = A\n"),
        (VALUES, "f", "T.append(2)\n", ""),
        (CLASS, "C.f", "    a: int\n    b: int\n", "    b: int\n    a: int\n"),
        (CLASS, "C.f", "@total_ordering\n", ""),
        (CLASS, "C.f", "    def __len__(self):\n        return 1\n\n", ""),
    ],
)
def test_what_a_whole_file_reorders_or_drops_is_judged(text, name, old, new):
    assert judged(text, name, text.replace(old, new)) == text.replace(old, new)


def test_a_helper_with_its_unchanged_caller_is_not_the_whole_file():
    code = "def _h(x):\n    return x[:]\n\ndef f(x):\n    return re.escape(_h(x))\n"
    assert judged(HELPER, "f", code) == HELPER.replace("return x\n", "return x[:]\n")


@pytest.mark.parametrize(
    "method", ["def f(self, x):\n    return x not in _K\n", "    def f(self, x):\n        return x not in _K\n"]
)
def test_a_method_without_its_class_replaces_the_method(method):
    text = f"_K = [1]\n\n{CLASS}"
    assert judged(text, "C.f", f"_K = {{1}}\n\n{method}") == text.replace("[1]", "{1}").replace("x in", "x not in")


def test_code_in_a_part_of_a_class_is_not_dropped():
    with pytest.raises(Refused, match="Give the whole file"):
        judged(
            CLASS, "C.f", "class C:\n    T = [1]\n    T.append(2)\n\n    def f(self, x):\n        return x in self.T\n"
        )


def after(text, editable, *blocks):
    """The file's text with the sections of a reply, once those have been stored and read again."""
    sections = find_sections(FindSections((EditableFile("m.py", text, editable),), blocks, ()))
    (section,) = rewrites.split(rewrites.joined("def f():\n    pass\n", sections))[1]
    return apply_section(ApplySection(text, section))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("heading", ["", "# skyd: in ./m.py \n"])
def test_a_helper_is_replaced_and_every_other_byte_stays(ending, heading):
    text = '# Why.\ndef _h(x):\n    """One.\n    \n    Two."""\n    return x\n\nLAST = 1'.replace("\n", ending)
    new = after(text, ("_h",), f"{heading}def _h(x):\n    return +x\n")
    assert new == "# Why.\ndef _h(x):\n    return +x\n\nLAST = 1".replace("\n", ending)


def test_a_class_may_come_in_parts_and_its_new_values_go_above_their_users():
    text = "class C:\n    _A = [1]\n\n    def f(self):\n        return self._A\n"
    new = after(
        text, ("C._A",), "class C:\n    _N = (1,)\n    _A = set(_N)\n", "class C:\n    def f(self):\n        pass\n"
    )
    assert new == text.replace("_A = [1]", "_N = (1,)\n    _A = set(_N)")


def test_a_new_setter_leaves_the_getter_in_place():
    text = f"{CLASS}\n    @property\n    def v(self):\n        return 1\n"
    setter = "    @v.setter\n    def v(self, new):\n        pass\n"
    assert merge(Merge(FunctionLocation(text, "C.f", 0), f"class C:\n{setter}")) == f"{text}\n{setter}"
