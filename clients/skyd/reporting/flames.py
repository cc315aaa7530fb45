"""Lays a profile out as a flame graph, with each function's callees beneath it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from skyd_protocol.profiles import Profile

_LEAST_SHARE = 0.002


@dataclass(frozen=True)
class Flame:
    kind: str
    """One of `own`, `library` and `waiting`."""
    name: str
    share: float
    callees: list["Flame"]


_Frame = tuple[str, str]
"""A kind and a name."""
_Path = tuple[list[_Frame], float]


def flames_of(profile: Profile) -> list[Flame]:
    paths: list[_Path] = [([("library", "outside the project")], profile.elsewhere)]
    for stack in profile.stacks:
        frames = [("own", target) for target in stack.targets]
        if stack.library:
            frames.append(("library", stack.library))
        paths += [(frames, stack.share - stack.waiting), ([*frames, ("waiting", "waiting")], stack.waiting)]
    return _merged(paths)


def _merged(paths: Sequence[_Path]) -> list[Flame]:
    by_first: defaultdict[_Frame, list[_Path]] = defaultdict(list)
    for frames, share in paths:
        if frames:
            by_first[frames[0]].append((frames[1:], share))
    flames = []
    for (kind, name), rests in by_first.items():
        share = sum(share for _, share in rests)
        if share >= _LEAST_SHARE:
            flames.append(Flame(kind, name, share, _merged(rests)))
    return sorted(flames, key=lambda flame: -flame.share)
