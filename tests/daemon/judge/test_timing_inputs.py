"""The inputs that are made for timing, and what the evidence says of them."""

import json
import random

import pytest

from skyd._text import wording
from skyd._text.evidence import evidence_rows
from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus.made_up import has_enough_inputs
from skyd_daemon.judge.corpus.oracle import Case
from skyd_daemon.judge.decide import AcceptanceRule, decide
from skyd_daemon.judge.evidence import Evidence, Measurement
from skyd_daemon.judge.worker.inputs import generate, preconditions, repeats, sizes
from skyd_daemon.judge.worker_api import Growth, Input, Origin
from skyd_daemon.runner.messages.calls import CallStatus, Observation
from skyd_protocol.verdicts import Branches, BreakEven, Timing


def first_fields(rows):
    return [row["tuple"][0] for row in rows]


def number(rng, most):
    return rng.randint(-1, most)


def row(rng, most):
    return {"tuple": [number(rng, most), rng.choice("abc")]}


def drawn(rng, item, length):
    return [["xs", [item(rng, 3 * length) for _ in range(length)]], ["other", rng.sample(range(99), rng.randint(0, 5))]]


@pytest.mark.parametrize(
    ("item", "accepts"),
    [
        (number, lambda xs: xs == sorted(xs)),
        (number, lambda xs: xs == sorted(xs, reverse=True)),
        (number, lambda xs: xs == sorted(set(xs))),
        (number, lambda xs: all(x > 0 for x in xs)),
        (row, lambda rows: first_fields(rows) == sorted(first_fields(rows))),
        (row, lambda rows: len(set(first_fields(rows))) == len(rows)),
    ],
    ids=["ascending", "descending", "strictly", "positive", "sorted by a field", "distinct keys"],
)
def test_what_small_inputs_show_the_original_to_demand_holds_for_a_large_one(item, accepts):
    rng = random.Random(0)
    small = [drawn(rng, item, rng.randint(0, 5)) for _ in range(180)]
    returning = [json.dumps(arguments) for arguments in small if accepts(arguments[0][1])]
    raising = [json.dumps(arguments) for arguments in small if not accepts(arguments[0][1])]
    learnt = preconditions.learn(worker_api.LearnPreconditions(returning, raising))

    large = drawn(rng, item, 500)
    large[0][1][7] = large[0][1][9] = item(random.Random(1), -1)
    (_, xs), other = preconditions.complying(large, learnt)
    assert (accepts(large[0][1]), accepts(xs), len(xs)) == (False, True, 500)
    assert other == large[1]


def test_raising_for_another_reason_teaches_no_precondition():
    rng = random.Random(0)
    small = [json.dumps(drawn(rng, number, rng.randint(0, 5))) for _ in range(180)]
    assert preconditions.learn(worker_api.LearnPreconditions(small[:90], small[90:])) == ()


def test_where_a_call_is_made_and_its_live_arguments_are_never_varied():
    fixed = [["*site", ["test_rows", 5000]], ["session", {"live": "session"}]]
    alone, with_more = json.dumps(fixed), json.dumps([*fixed, ["ids", [3, 4]]])
    same, varied = generate.reshuffle(worker_api.Reshuffle([alone, with_more], "seed"))
    assert (same, json.loads(varied)[:2], varied != with_more) == (alone, fixed, True)

    *kept, (_, ids) = repeats.grown(json.loads(with_more), 50, random.Random(0))
    assert (kept, len(ids), set(ids), repeats.can_grow(fixed)) == (fixed, 50, {3, 4}, False)


@pytest.mark.parametrize(
    ("value", "growth", "size", "name"),
    [
        (list(range(1024)), Growth.LENGTHS, 1024, "size 1,024"),
        ("word " * 2345, Growth.LENGTHS, 8192, "size 12,000"),
        ("x", Growth.LENGTHS, 8192, ""),
        (4100, Growth.NUMBERS, 4096, "values near 4,096"),
        (2**44, Growth.NUMBERS, 2**44, "values of 14 digits"),
    ],
    ids=["list", "text", "not grown", "number", "huge number"],
)
def test_a_size_is_true_or_absent(value, growth, size, name):
    assert sizes.name_grown(worker_api.NameGrownSize([json.dumps([["x", value]])], growth, size)) == name


@pytest.mark.parametrize(
    ("count", "seconds", "is_enough"), [(20, 0, True), (19, 1, False), (5, 10, True), (4, 60, False)]
)
def test_fewer_inputs_are_enough_only_if_they_are_slow(count, seconds, is_enough):
    answer = Observation(CallStatus.RETURNED, seconds=seconds)
    cases = [Case(Input(f'[["n", {n}]]', Origin.ANNOTATION), answer) for n in range(count)]
    assert has_enough_inputs(cases) is is_enough


SHORT = 'def f(a):\n    """One.\n\n    Two.\n    Three.\n    """\n    return g(a)\n'
LONG = SHORT + "    a += 1\n" * 6


@pytest.mark.parametrize(
    ("rewrite", "saved", "headline"),
    [
        (LONG, 1e-6, "3.0× faster at size 8 (a slight gain)"),
        (LONG, 1e-3, "3.0× faster at size 8"),
        (SHORT + "    # a comment\n\n" * 6, 1e-6, "3.0× faster at size 8"),
    ],
    ids=["slight", "saves much", "no more code"],
)
def test_a_headline_names_its_size_and_says_if_the_gain_is_slight(rewrite, saved, headline):
    timing = Timing(2.5, 3.5, 1.5 * saved, 0.5 * saved, 5, "inputs of size 8", "size 8")
    evidence = Evidence(SHORT, rewrite, Branches(0, 0), 0, measurement=Measurement(3, timing, saved))
    evidence.break_even = BreakEven("size 3", gains_above=True)
    judgement = decide(evidence, AcceptanceRule())
    assert wording.verdict(judgement) == headline
    assert dict(evidence_rows(judgement))["Break-even"] == "at about size 3: it clearly gains only on larger inputs"
