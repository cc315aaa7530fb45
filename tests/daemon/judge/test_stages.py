"""The judge's stages work from a frozen corpus, and its decision is a function of the evidence."""

import importlib
import sys

import msgspec
import pytest
from hypothesis import strategies as st

from skyd_daemon.execution.machine import Machine
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.oracle import Oracle
from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.judge.judge import Judge
from skyd_daemon.judge.worker.inputs import seeded
from skyd_daemon.problems.function.setup import open_function
from skyd_daemon.problems.kind import OpenOptions
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Timing, Verdict
from tests.support.functions import FAST, SLOW, WITH_IMPORT, WRONG


@pytest.fixture
async def opened(tmp_path, request):
    source = getattr(request, "param", SLOW)
    file = tmp_path / "project" / "slow.py"
    file.parent.mkdir()
    file.write_text(source)
    machine = Machine(tmp_path / "home")
    try:
        function = await open_function(FunctionSpec(str(file), source, sys.executable, "unique"), OpenOptions(machine))
        yield function
        await function.aclose()
    finally:
        await machine.close()


@pytest.mark.slow
async def test_a_verdict_needs_only_the_stored_corpus_and_is_the_same_after_other_rewrites(opened):
    stored = msgspec.json.encode(opened.judge.corpus)
    fast, other, wrong = [await opened.target.extract(source) for source in (FAST, WITH_IMPORT, WRONG)]

    def new_judge():
        return Judge(opened.judge.pair, msgspec.json.decode(stored, type=Corpus))

    first = await new_judge().judge(wrong)
    judge = new_judge()
    assert (await judge.judge(fast)).verdict is Verdict.FASTER
    assert (await judge.judge(other)).verdict is Verdict.FASTER
    assert judge.corpus == new_judge().corpus
    later = await judge.judge(wrong)

    assert first.verdict is later.verdict is Verdict.DIFFERENT
    assert (first.inputs, first.held_out) == (later.inputs, later.held_out)
    assert judge.corpus.revealed, "a counterexample is recorded in the corpus"


THREADS_WHEN_LARGE = """\
from concurrent.futures import ThreadPoolExecutor


def unique(items: list[int]) -> list[int]:
    with ThreadPoolExecutor(1) as pool:
        pool.map(abs, items[100 * 100 :][:1])
    return list(dict.fromkeys(items))
"""


@pytest.mark.slow
@pytest.mark.parametrize("opened", [THREADS_WHEN_LARGE], ids=["threads"], indirect=True)
async def test_each_rewrite_is_compared_knowing_what_large_inputs_showed_of_the_original(opened):
    pair = opened.judge.pair
    for _ in range(2):
        oracle = Oracle(pair.original, pair.worker, opened.judge.corpus.traits)
        assert not oracle.space.has_workers
        await opened.judge.costly_inputs.large(oracle)
        assert oracle.space.has_workers


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(1.21, 1.5, Verdict.FASTER), (1.19, 9.0, Verdict.SAME), (0.5, 0.96, Verdict.SAME), (0.85, 0.9, Verdict.SLOWER)],
)
def test_asking_more_of_a_gain_does_not_excuse_a_loss(low, high, verdict):
    timing = Timing(low, high, original_seconds=1.0, candidate_seconds=1.0, rounds=5, workload="")
    assert AcceptanceRule(min_speedup=1.2).verdict(timing) is verdict


def test_a_seed_gives_the_same_values_whatever_has_been_imported(tmp_path, monkeypatch):
    before = seeded.examples(st.integers(), 300, "seed")
    (tmp_path / "many_constants.py").write_text(f"NUMBERS = {list(range(10_000, 10_500))}\n")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert seeded.examples(st.integers(), 300, "seed") == before
