"""Chooses the function whose rewrite may save the most, and says why the rest of the time remains. It is pure."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection

from skyd_protocol.profiles import Hotspot, Profile, Remainder

_LEAST_WORTH = 0.06
"""A smaller share could not make the whole faster by enough to count."""
_LEAST_SECONDS = 0.02
"""A smaller saving would be lost in what the start of a process varies by."""
_HOPE_AFTER_A_TRY = 0.7
_CALLERS_PART = 0.5
"""Of the time in a function that it calls many times, and of that part again for each call in between."""
_MANY_CALLS_FACTOR = 5
_LEAST_SHARE_SHOWN = 0.02
_MOST_REMAINDERS = 8


class Priorities:
    """What has been tried since the search last started or resumed."""

    def __init__(self) -> None:
        self.tries: Counter[str] = Counter()
        self.given_up: dict[str, str] = {}
        """The reason, by target."""

    def next_target(self, profile: Profile) -> str | None:
        hopes = {
            target: saving * _HOPE_AFTER_A_TRY ** self.tries[target]
            for target, saving in _possible_savings(profile).items()
            if target not in self.given_up
        }
        best = max(hopes, key=hopes.__getitem__, default=None)
        return best if best and hopes[best] >= _least_worth(profile) else None

    def remains(self, profile: Profile, rewritten: Collection[str]) -> tuple[Remainder, ...]:
        rows = [Remainder(spot.target, spot.share, self._reason(spot, profile, rewritten)) for spot in profile.hotspots]
        rows += [Remainder(spot.target, spot.share, "imports, or code in no function") for spot in profile.top_level]
        rows.append(Remainder("", profile.elsewhere, "outside the project, such as Python's start"))
        rows.sort(key=lambda row: -row.share)
        return tuple(row for row in rows[:_MOST_REMAINDERS] if row.share >= _LEAST_SHARE_SHOWN)

    def _reason(self, spot: Hotspot, profile: Profile, rewritten: Collection[str]) -> str:
        tries = self.tries[spot.target]
        if spot.target in rewritten:
            reason = "rewritten already"
        elif spot.target in self.given_up:
            reason = self.given_up[spot.target]
        elif tries:
            reason = (
                "its rewrite gained nothing, or was wrong" if tries == 1 else f"none of {tries} rewrites was a gain"
            )
        else:
            reason = "not tried yet" if spot.share >= _least_worth(profile) else "too small a part to matter"
        return f"mostly waiting; {reason}" if spot.waiting > spot.share / 2 else reason


def busy_callees(profile: Profile, caller: str) -> dict[str, float]:
    """The share under each function that this one calls, and that is called far more often than it."""
    calls = _calls_in(profile)
    shares: defaultdict[str, float] = defaultdict(float)
    for stack in profile.stacks:
        for callee in {callee for above, callee in itertools.pairwise(stack.targets) if above == caller}:
            if _is_called_often(callee, caller, calls):
                shares[callee] += stack.share
    return shares


def _least_worth(profile: Profile) -> float:
    return max(_LEAST_WORTH, _LEAST_SECONDS / profile.seconds)


def _possible_savings(profile: Profile) -> dict[str, float]:
    savings = {spot.target: spot.share for spot in profile.hotspots}
    calls = _calls_in(profile)
    for stack in profile.stacks:
        parts: dict[str, float] = {}
        for height, (callee, caller) in enumerate(itertools.pairwise(reversed(stack.targets)), start=1):
            if _is_called_often(callee, caller, calls):
                parts.setdefault(caller, stack.share * _CALLERS_PART**height)
        for caller, part in parts.items():
            savings[caller] += part
    return savings


def _calls_in(profile: Profile) -> dict[str, int]:
    return {spot.target: spot.calls for spot in profile.hotspots if spot.calls}


def _is_called_often(callee: str, caller: str, calls: dict[str, int]) -> bool:
    return caller in calls and calls.get(callee, 0) >= _MANY_CALLS_FACTOR * calls[caller]
