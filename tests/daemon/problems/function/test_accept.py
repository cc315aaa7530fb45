import textwrap

import pytest

from skyd_daemon.source.splice import splice
from skyd_daemon.source_api import FunctionLocation, Splice
from tests.support.functions import FAST, SLOW, WRONG
from tests.support.model import fenced
from tests.support.wire import RpcError

BODY = SLOW.partition("\n")[2]
COUNTING = "from collections import Counter\n\ndef unique(items):\n    return list(Counter(items))\n"
IMPORT = "from collections import Counter\n"
COUNTED = FAST.replace("dict.fromkeys", "Counter")


@pytest.fixture
def accept(rpc, project, model):
    """Search a file's text with one reply, and return the function that accepts it into any text."""

    def search(text, reply=FAST, **more):
        ref = project.start(model.says(fenced(reply)), project.problem(text, **more))
        rpc.call("step", ref=ref)
        return lambda now=text, **which: rpc.call("acceptEdit", ref=ref, text=now, **which)

    return search


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "from collections import Counter\n\n\n"),
        ("#!/usr/bin/env python\n# Licence.\n", f"#!/usr/bin/env python\n# Licence.\n\n{IMPORT}\n\n"),
        ("# coding: utf-8\n\n# Licence.\n", f"# coding: utf-8\n\n# Licence.\n\n{IMPORT}\n\n"),
        ("# Licence.\n\n\n# About unique.\n", f"# Licence.\n\n{IMPORT}\n\n# About unique.\n"),
        ('"""Doc."""\n# Licence.\n', f'"""Doc."""\n# Licence.\n\n{IMPORT}\n\n'),
        ('"""Doc."""\n\n# Licence.\n\nA = 1\n', f'"""Doc."""\n\n# Licence.\n\n{IMPORT}\nA = 1\n'),
        ('"""Doc.\n# Title"""\n', f'"""Doc.\n# Title"""\n\n{IMPORT}\n\n'),
        ("# Licence.\nimport msgpack\n", f"# Licence.\n{IMPORT}\nimport msgpack\n"),
        ("# Licence.\n\n# Why.\nimport msgpack\n", f"# Licence.\n\n{IMPORT}\n# Why.\nimport msgpack\n"),
        ("from collections import deque\r\n\n\n", "from collections import Counter, deque\r\n\n\n"),
        ('"""Doc."""\n\n\n', '"""Doc."""\n\nfrom collections import Counter\n\n\n'),
        ("from collections import deque\n\n\n", "from collections import Counter, deque\n\n\n"),
        ("from collections import Counter\n\n\n", "from collections import Counter\n\n\n"),
        (
            "from __future__ import annotations\n\nimport msgpack\n\n\n",
            "from __future__ import annotations\n\nfrom collections import Counter\n\nimport msgpack\n\n\n",
        ),
    ],
)
def test_an_import_goes_where_a_person_would_put_it(before, after):
    assert splice(Splice(FunctionLocation(before + SLOW, "unique", 0), COUNTING)) == after + COUNTED


def test_a_helper_goes_below_the_comments_that_head_the_file():
    helper = "def _keys(table):\n    return list(table)\n\n\n"
    edited = splice(Splice(FunctionLocation(f"# Licence.\n{SLOW}", "unique", 0), f"{IMPORT}\n\n{helper}{COUNTED}"))
    assert edited == f"# Licence.\n\n{IMPORT}\n\n{helper}{COUNTED}"


def test_comments_at_the_end_of_the_function_are_kept_once():
    before = "def f(xs):\n    for x in xs:\n        print(x)\n        # inner\n"
    after = before.replace("print", "repr")
    assert splice(Splice(FunctionLocation(f"{before}    # outer\n", "f", 0), after)) == f"{after}    # outer\n"


@pytest.mark.slow
def test_a_helper_goes_above_and_takes_no_name_from_the_file(accept):
    reply = "from collections import Counter\n\ndef _keys(table):\n    return list(table)\n\n" + (
        "def unique(items):\n    return _keys(Counter(items))\n"
    )
    assert accept("import os\n\nCounter = 3\n\n\n" + SLOW, reply)()["text"] == textwrap.dedent("""\
        import os
        from collections import Counter as _Counter

        Counter = 3


        def _keys(table):
            return list(table)


        def unique(items: list[int]) -> list[int]:
            return _keys(_Counter(items))
    """)


@pytest.mark.slow
def test_signature_decorators_and_docstring_stay(accept):
    head = "def plain(f):\n    return f\n\n\n@plain  # why\n"
    head += 'def unique(\n    items: list[int],  # any\n):\n    """Mine."""\n'
    reply = FAST.replace("    return", '    """Theirs."""\n    return')
    assert accept(head + BODY, reply)()["text"] == head + "    return list(dict.fromkeys(items))\n"


@pytest.mark.slow
def test_a_function_that_only_moved_is_followed(accept):
    above, below = "def new():\n    pass\n\n\n", "\n\nprint(1)\n"
    edit = accept(SLOW)(above + SLOW + below)
    assert (edit["text"], edit["rejudged"]) == (above + FAST + below, False)


def test_a_function_that_was_edited_removed_or_replaced_is_refused(accept):
    into = accept(SLOW)
    edited = SLOW.replace("kept = []", "kept = []  # note")
    for text, reason in [
        (edited, "has been edited"),
        ("", "no longer has"),
        (FAST, "already holds"),
        ("def", "syntax"),
    ]:
        with pytest.raises(RpcError, match=reason):
            into(text)


@pytest.mark.slow
def test_the_right_one_of_two_functions_of_one_name_is_replaced(accept):
    assert accept(f"{SLOW}\n\n{SLOW}", line=10)()["text"] == f"{SLOW}\n\n{FAST}"


def test_only_a_faster_candidate_is_accepted(accept):
    into = accept(SLOW, WRONG)
    with pytest.raises(RpcError, match="nothing faster"):
        into()
    with pytest.raises(RpcError, match="its verdict is different"):
        into(candidateId="c001")


@pytest.mark.slow
def test_a_changed_dependency_means_judging_again(accept, project):
    project.write("keys.py", "def key(item):\n    return item\n")
    into = accept("from keys import key\n" + SLOW.replace("append(item)", "append(key(item))"))
    project.write("keys.py", "def key(item):\n    return item + 0\n")
    assert into()["rejudged"]
    project.write("keys.py", "def key(item):\n    return -item\n")
    with pytest.raises(RpcError, match="verdict on c001 is now different"):
        into()


@pytest.mark.slow
def test_an_edited_function_is_not_mistaken_for_its_twin(accept):
    into = accept(SLOW * 2, line=7)
    assert into()["text"] == SLOW + FAST
    with pytest.raises(RpcError, match="has been edited"):
        into(SLOW + SLOW.replace("return kept", "return kept[:]"))
