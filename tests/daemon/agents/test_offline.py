import io
import textwrap
import tokenize

import pytest

from skyd_daemon.agents.offline.worker.apply_rules import suggest
from skyd_daemon.agents.offline.worker_api import Suggest
from skyd_daemon.source.splice import splice
from skyd_daemon.source_api import FunctionLocation, Splice

# Each rule's name, a function body that it matches, the body that it should offer, and what that adds to the module.
REWRITES = {
    "a join": (
        "out = []\nfor x in xs:\n    for y in ys:\n        if y.key == x.key:\n            out.append((x, y))\n"
        "            print(y)\nreturn out",
        "out = []\nys_by_key = defaultdict(list)\nfor y in ys:\n    ys_by_key[y.key].append(y)\n"
        "for x in xs:\n    for y in ys_by_key.get(x.key, []):\n        out.append((x, y))\n"
        "        print(y)\nreturn out",
        "from collections import defaultdict",
    ),
    "a join in a comprehension": (
        'return [(x, y) for x in xs for y in ys if x == y["id"] and y["open"]]',
        'ys_by_id = defaultdict(list)\nfor y in ys:\n    ys_by_id[y["id"]].append(y)\n'
        'return [(x, y) for x in xs for y in ys_by_id.get(x, []) if y["open"]]',
        "from collections import defaultdict",
    ),
    "a look-up that breaks": (
        "for x in xs:\n    for y in ys:\n        if y.id == x:\n            print(y)\n            break\n"
        "    else:\n        print(x)",
        "ys_by_id = {}\nfor y in ys:\n    ys_by_id.setdefault(y.id, y)\nfor x in xs:\n    y = ys_by_id.get(x)\n"
        "    if y is not None:\n        print(y)\n    else:\n        print(x)",
        "",
    ),
    "a look-up by next": (
        "return [next((y for y in ys if y.id == x), None) for x in xs]",
        "ys_by_id = {}\nfor y in ys:\n    ys_by_id.setdefault(y.id, y)\nreturn [ys_by_id.get(x) for x in xs]",
        "",
    ),
    "a constant table": (
        "codes = {c: ord(c) for c in 'abc'}\nreturn codes[xs]",
        "return _CODES[xs]",
        "_CODES = {c: ord(c) for c in 'abc'}",
    ),
    "a compiled pattern": (
        "word = re.compile('a+')\nreturn word.match(xs)",
        "return _WORD.match(xs)",
        "_WORD = re.compile('a+')",
    ),
    "a literal pattern": (
        "return re.sub('a+', '', re.sub('a+', 'b', xs))",
        "return _F_PATTERN.sub('', _F_PATTERN.sub('b', xs))",
        "_F_PATTERN = re.compile('a+')",
    ),
    "a call made twice": (
        "for x in xs:\n    if cost(x) > 1:\n        print(cost(x))",
        "for x in xs:\n    x_cost = cost(x)\n    if x_cost > 1:\n        print(x_cost)",
        "",
    ),
    "a call made twice in a comprehension": (
        "return [cost(x) for x in xs if cost(x) > 1]",
        "return [x_cost for x in xs if (x_cost := cost(x)) > 1]",
        "",
    ),
    "a call on recurring values": (
        "return [rate(x.unit) for x in xs]",
        "cached_rate = cache(rate)\nreturn [cached_rate(x.unit) for x in xs]",
        "from functools import cache",
    ),
    "a sum of lists": ("return sum(xs, [])", "return list(chain.from_iterable(xs))", "from itertools import chain"),
    "sums of slices": (
        "return [sum(xs[: y + 1]) for y in ys]",
        "totals = [0, *accumulate(xs)]\nreturn [totals[y + 1] for y in ys]",
        "from itertools import accumulate",
    ),
    "a running total": (
        "out = []\nfor x in xs:\n    out.append(x)\n    print(sum(out))",
        "out = []\ntotal = 0\nfor x in xs:\n    out.append(x)\n    total += x\n    print(total)",
        "",
    ),
    "the top few": (
        "return sorted(xs, key=abs, reverse=True)[:3]",
        "return heapq.nlargest(3, xs, key=abs)",
        "import heapq",
    ),
    "any": ("return any([x > 1 for x in xs])", "return any(x > 1 for x in xs)", ""),
    "apply by row": (
        'return xs.apply(lambda row: (row["a"] + 1) * row.b, axis=1)',
        'return (xs["a"] + 1) * xs["b"]',
        "",
    ),
    "apply on a column": ('return xs["a"].apply(lambda v: v * ys).max()', 'return (xs["a"] * ys).max()', ""),
    "a sum over rows": (
        'out = 0\nfor _, row in xs.iterrows():\n    out += row["a"] * 2\nreturn out',
        'out = 0\nout += (xs["a"] * 2).sum()\nreturn out',
        "",
    ),
    "a list from rows": (
        "return [row.a - row.b for row in xs.itertuples()]",
        'return (xs["a"] - xs["b"]).tolist()',
        "",
    ),
    "a fixed list": (
        "return [x for x in xs if x in ys]",
        "ys_set = set(ys)\nreturn [x for x in xs if x in ys_set]",
        "",
    ),
    "a growing list": (
        "out = []\nfor x in xs:\n    if x not in out:\n        out.append(x)\nreturn out",
        "out = []\nseen = set()\nfor x in xs:\n    if x not in seen:\n"
        "        out.append(x)\n        seen.add(x)\nreturn out",
        "",
    ),
    "count": (
        "return [xs.count(y) for y in ys]",
        "counts = Counter(xs)\nreturn [counts[y] for y in ys]",
        "from collections import Counter",
    ),
    "index": (
        "return [xs.index(x) for x in xs]",
        "positions = {}\nfor index, item in enumerate(xs):\n    positions.setdefault(item, index)\n"
        "return [positions[x] for x in xs]",
        "",
    ),
    "pop(0)": (
        "done, todo = [], list(xs)\nwhile todo:\n    done.append(todo.pop(0))\nreturn done",
        "done, todo = [], deque(xs)\nwhile todo:\n    done.append(todo.popleft())\nreturn done",
        "from collections import deque",
    ),
    "invariant work": (
        "return [x - sum(ys) for x in xs]",
        "total = sum(ys)\nreturn [x - total for x in xs]",
        "",
    ),
    "recursion": (
        "return 1 if xs < 2 else f(xs - 1, ys) + f(xs - 2, ys)",
        "@cache\ndef solve(xs):\n    return 1 if xs < 2 else solve(xs - 1) + solve(xs - 2)\n\nreturn solve(xs)",
        "from functools import cache",
    ),
    "an append loop": (
        "out = []\nfor x in xs:\n    if x < 0:\n        continue\n    out.append(x * 2)\nreturn out",
        "return [x * 2 for x in xs if not x < 0]",
        "",
    ),
    "string +=": ('text = ""\nfor x in xs:\n    text += str(x)\nreturn text', 'return "".join(str(x) for x in xs)', ""),
    "sorted()[0]": ("return sorted(xs, key=abs)[0]", "return min(xs, key=abs)", ""),
    "sorted()[-1] among ties": ("return sorted(xs, key=abs)[-1]", "return max(reversed(xs), key=abs)", ""),
}


def function(body, imports=""):
    return (f"{imports}\n\n\n" if imports else "") + f"def f(xs, ys):\n{textwrap.indent(body, '    ')}\n"


def offers(source, taken=()):
    return [each.source for each in suggest(Suggest(source, "f", taken))]


@pytest.mark.parametrize("rule", REWRITES)
def test_each_rule_writes_what_a_person_would(rule):
    before, after, imports = REWRITES[rule]
    assert function(after, imports) in offers(function(before))


@pytest.mark.parametrize("rule", REWRITES)
def test_rules_match_shapes_whatever_the_names(rule):
    source = function(REWRITES[rule][0])
    renamed = source.replace("xs", "größen").replace("ys", "_q").replace("out", "zz")
    assert len(offers(renamed)) == len(offers(source))


@pytest.mark.parametrize("rule", REWRITES)
def test_rules_run_out_when_applied_to_their_own_output(rule):
    generation = {function(REWRITES[rule][0])}
    for _ in range(4):
        generation = {child for parent in generation for child in offers(parent)}
    assert generation == set()


# Shapes that take other paths through the same rules.
OTHER_BODIES = [
    "ordered = sorted(xs.items, reverse=True)\nprint(ys)\nreturn ordered[0]",
    "allowed = list(ys)\nreturn [x for x in xs if x in allowed]",
    "met = []\nfor x in xs:\n    if x not in met:\n        met.append(x)\nreturn len(met)",
    "while xs:\n    ys.insert(0, xs.pop(0))",
    "todo = xs.copy()\nwhile todo:\n    print(todo.pop(0))\nreturn (todo, ys)",
    "for x in xs:\n    top = (max(ys))\n    print(x, top, (sum(ys) / len(ys) + x))",
    "def go(n):\n    return go(n - 1) + go(n - 2)\nreturn go(xs)",
    '"""Doc."""\nreturn f(f(xs - 1, ys), ys=ys)',
    "text = ('a')\nfor x in xs:\n    text += (x + 'b')\n    print(x)\nreturn (text)",
    "out = {}\nprint(ys)\nfor x in xs:\n    if (x in ys):\n        continue\n    out[x] = (x, 1)\nprint(out)",
    "return [(xs + ys).count(y + 1) + (xs + ys).index(y + 1) for y in ys]",
]


def with_a_comment(source):
    """The source with one comment in it, for each place in the body where a comment can stand."""
    lines, depth = source.splitlines(keepends=True), 0
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        depth += (token.string in ("(", "[", "{")) - (token.string in (")", "]", "}"))
        row, column = token.start if token.type == tokenize.NEWLINE else token.end
        if not 1 < row <= len(lines):
            continue
        above, line, below = "".join(lines[: row - 1]), lines[row - 1], "".join(lines[row:])
        if token.type == tokenize.NEWLINE:
            margin = line.removesuffix(line.lstrip())
            yield f"{above}{margin}# note\n{line}{below}"
            yield f"{above}{line[:column]}  # note\n{below}"
            yield f"{above}{line}{margin}# note\n{below}"
        elif depth:
            yield f"{above}{line[:column]}  # note\n        {line[column:]}{below}"


@pytest.mark.parametrize("body", [*(each[0] for each in REWRITES.values()), *OTHER_BODIES])
@pytest.mark.slow
def test_no_rule_deletes_a_comment(body):
    offered = [(source, offer) for source in with_a_comment(function(body)) for offer in offers(source)]
    assert offered
    for source, offer in offered:
        assert "# note" in splice(Splice(FunctionLocation(source, "f", 0), offer)), source


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return sorted(\n    [0, *xs],  # a floor\n)[-1]", "# a floor\nreturn max([0, *xs])"),
        (
            "# first\nordered = sorted(xs)  # second\nprint(ys)\nreturn ordered[0]  # first",
            "print(ys)\n# first\n# second\nreturn min(xs)  # first",
        ),
        (
            "out = []  # one\nfor x in xs:  # two\n    # three\n    out.append(x)\nreturn out  # four",
            "# one\n# two\n# three\n# four\nreturn [x for x in xs]",
        ),
    ],
)
def test_a_comment_on_replaced_code_goes_above_the_new_code(before, after):
    assert function(after) in offers(function(before))


def test_what_changes_in_the_loop_stays_in_it():
    assert offers(function("for x in xs:\n    ys.remove(x)\n    print(x in ys, ys.count(x), sum(ys))")) == []


def test_a_new_name_shadows_nothing():
    (offer,) = offers(function(REWRITES["count"][0]), taken=("counts",))
    assert "xs_counts = Counter(xs)" in offer


@pytest.mark.slow
def test_rules_compose_over_generations_and_the_judge_drops_bad_guesses(rpc, project):
    slow = """
        def f(values: list[int], banned: list[int]):
            return [value - max(values) for value in values if value not in banned]
    """
    ref = project.start(problem=project.problem(slow, "f"), budget={"evaluations": 20})
    done = rpc.call("finish", ref=ref)
    best = rpc.call("source", ref=ref)["source"]
    assert (done["state"], done["reason"]) == ("done", "no ideas left")
    assert "set(banned)" in best
    assert "max(values) if values else None" in best
    assert "different" in [each["judgement"]["verdict"] for each in rpc.call("candidates", ref=ref)[1:]]
