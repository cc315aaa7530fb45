"""Which function of a workload is rewritten next."""

from skyd_daemon.problems.workload.priorities import Priorities
from skyd_protocol.profiles import Hotspot, Profile, Stack


def test_a_hot_function_has_its_turn_before_its_caller_and_that_before_one_far_above():
    calls = {"main": 1, "column": 10, "cell": 1000, "strip": 50_000, "parse": 50_000}
    shares = {"strip": 0.35, "parse": 0.3}
    spots = [Hotspot(name, shares.get(name, 0), count, 0, 1, 1, ()) for name, count in calls.items()]
    stacks = [Stack(("main", "column", "cell", name), "", share, 0) for name, share in shares.items()]
    profile, priorities = Profile(10, tuple(spots), (), 0, tuple(stacks)), Priorities()

    order = []
    while target := priorities.next_target(profile):
        order.append(target)
        priorities.tries[target] += 1

    assert list(dict.fromkeys(order)) == ["strip", "cell", "parse", "column", "main"]
