"""The search algorithms, which decide what each attempt starts from and what it does.

There is one search loop, in `search/`, so an algorithm has no loop of its own. It is two parts, defined in `base.py`:
a selector, which picks a parent, and a policy, which picks an operator for it. Both can read the `Population`, which
holds the candidates and their scores. A part that needs state of its own builds it up in `learn`, from one `Step` after
another. `strategy.py` passes those steps on, and is what the loop talks to.

To add an algorithm:

1. In `skyd_protocol/algorithms.py`, add a record of its constants, and give it a name in `SELECTORS`.
2. Write its selector in a new module here. `topk.py` is the smallest example, and `best_of_n.py` the smallest that
   learns. Most algorithms need no policy of their own, and use the one in `improve.py`.
3. In `catalogue.py`, add a case to `build`. If a constant names metrics, check them in `metric_options.py`.
4. Add the record to `__all__` and `BuiltIn` in `clients/skyd/selectors.py`, and describe the algorithm in
   `docs/reference/algorithms.md`.
5. Run `tests/daemon/strategies/test_contract.py`, which tests every name in `SELECTORS`. Add a file beside it for
   whatever is special to the algorithm.

The contract tests hold an algorithm to these rules, which let any search be stepped, run in parallel and resumed:

- Change state only in `learn`, and use no randomness there. A resumed search replays its steps to rebuild that state.
  If that takes over a second for 10,000 steps, make the selector `Saveable` too.
- Draw random numbers only from `view.rng`. `select` may be called twice for one attempt, and must answer the same.
- Compare fitness, which is the score with its sign turned so that higher is better. Use only ranks and ratios of it,
  so that the unit of the scores changes no choice.
- Make other choices than every other algorithm does.
"""
