"""Which algorithm finds the best program at equal budget, with the offline agent? docs/benchmarks.md has the method."""

import argparse
import itertools
import json
import math
import statistics
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

from skyd_protocol import events
from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.specs import Budget, SearchSpec
from tests.benchmarks.terrains import TERRAINS
from tests.support.arena import Arena

BUDGET = 100
BASELINE = "independent"


def curve(name, search, seed, options):
    """The best so far, higher being better: before the first evaluation, and after each."""
    terrain, spec = TERRAINS[name], SearchSpec(Budget(BUDGET), search=search, seed=seed, options=options)
    with closing(Arena(terrain, spec)) as arena:
        scored = [each for each in arena.finish() if isinstance(each, events.CandidateScored | events.CandidateTuned)]
    sign = 1 if terrain.higher_is_better else -1
    scores = [-math.inf if each.evaluation.score is None else sign * each.evaluation.score for each in scored]
    best = list(itertools.accumulate(scores, max))
    return best + best[-1:] * (BUDGET + 1 - len(best))


def share_won(ours, theirs):
    """Of all pairs of one run from each, with a tie as half."""
    return statistics.fmean((one[-1] > other[-1]) + (one[-1] == other[-1]) / 2 for one in ours for other in theirs)


def cell(name, ours, baseline):
    medians = [statistics.median(each) for each in zip(*ours, strict=True)]
    goal = statistics.median(each[-1] for each in baseline)
    needed = next((str(count) for count, each in enumerate(medians) if each >= goal), "never")
    return f"{medians[-1] if TERRAINS[name].higher_is_better else -medians[-1]:.4g} ({needed})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("searches", nargs="*", default=[each for each in SELECTORS if each != "gepa"])
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--options", type=json.loads, default={}, help="constants of the algorithms, as JSON")
    asked = parser.parse_args()
    seeds, searches = (
        range(asked.first_seed, asked.first_seed + asked.seeds),
        dict.fromkeys([*asked.searches, BASELINE]),
    )
    with ProcessPoolExecutor() as pool:
        jobs = {
            (search, name): [pool.submit(curve, name, search, seed, asked.options) for seed in seeds]
            for search in searches
            for name in TERRAINS
        }
        runs = {key: [each.result() for each in futures] for key, futures in jobs.items()}
    print(f"Median final score (evaluations until the median reaches that of {BASELINE} after {BUDGET})")
    heads = [f"{name} {'↑' if each.higher_is_better else '↓'}" for name, each in TERRAINS.items()]
    print("| Search", *heads, "Pairs won |", sep=" | ")
    for search in searches:
        rivals = [each for each in searches if each != search]
        won = statistics.fmean(share_won(runs[search, name], runs[each, name]) for name in TERRAINS for each in rivals)
        cells = (cell(name, runs[search, name], runs[BASELINE, name]) for name in TERRAINS)
        print(f"| `{search}`", *cells, f"{won:.0%} |", sep=" | ")


if __name__ == "__main__":
    main()
