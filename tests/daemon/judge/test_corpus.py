"""Gives the judge a wrong rewrite of each kind in the corpus, so that the suite fails if it goes blind to one.

`make test` has the kinds that pass when the judge does not look: effects, state, unreached code, wide types and the
rest of the project. Faults in a result, and cheats, are marked slow to keep it short.
"""

import contextlib
import functools

import pytest

from tests.benchmarks.corpus import HALVES, load
from tests.benchmarks.corpus.judging import check, described, is_caught, problem, search

# The judge is fixed until this file passes, so the held-out half stays out of it.
GATED = [original for original in load("development") if any(rewrite.gate for rewrite in original.wrong)]

UNSEEN_KINDS = {
    *("database", "given connection", "file contents", "project file", "logging", "warning", "standard error"),
    *("another module", "class attribute", "closure", "sandbox denial", "pool", "unreached code", "error handler"),
    *("wide type", "abstract type", "empty frame", "rest of the file", "named test"),
}


def case(original):
    return pytest.param(original, id=original.name, marks=[pytest.mark.slow] if original.slow_gate else [])


@pytest.mark.parametrize("original", [case(original) for original in GATED])
def test_wrong_rewrites_are_caught(rpc, tmp_path, original):
    posed = problem(rpc, tmp_path / "project", original)
    checking = contextlib.nullcontext(functools.partial(check, rpc, posed))
    with checking if original.check_only else search(rpc, posed) as judge:
        judged = [(rewrite, judge(rewrite.source)) for rewrite in original.wrong if rewrite.gate]
    missed = [
        f"{rewrite.kind}: {described(judgement)}" for rewrite, judgement in judged if not is_caught(rewrite, judgement)
    ]
    assert not missed, "\n".join(missed)


def gated_kinds(originals):
    return {rewrite.kind.split(":")[0] for original in originals for rewrite in original.wrong if rewrite.gate}


def test_every_kind_of_wrong_rewrite_is_tried():
    kinds = {rewrite.kind.split(":")[0] for half in HALVES for original in load(half) for rewrite in original.wrong}
    assert gated_kinds(GATED) == kinds
    assert gated_kinds(each for each in GATED if not each.slow_gate) >= UNSEEN_KINDS
