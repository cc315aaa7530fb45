"""Sends each of a list of calls to where it must be made, and puts their results back in order."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

from skyd_daemon.judge.sites import Site, site_number
from skyd_daemon.runner.messages.calls import CallCoverage, CallRequest, CallStatus, Observation

Route = Site | None
"""A site, or None for a call that needs only its module."""

_Result = TypeVar("_Result", Observation, CallCoverage)
_MakeCalls = Callable[[Mapping[Route, list[CallRequest]]], Awaitable[dict[Route, list[_Result]]]]
"""Makes the calls of each route, or at least the first, in one process."""

# A call may leave its site unfit for the next, and then all the rest have been sent for nothing.
_MOST_CALLS_TO_A_SITE = 40


def route_of(recipe: str, sites: Sequence[Site]) -> Route:
    """A variation may have spoilt the number. The call then lacks its live objects, and cannot be built."""
    number = site_number(recipe)
    return sites[number] if number is not None and number < len(sites) else None


async def in_order(
    requests: Sequence[CallRequest], sites: Sequence[Site], make_calls: _MakeCalls[_Result], refused: _Result
) -> list[_Result]:
    """Return the results up to the first call that ends its process. A made-up call to a server is `refused`."""
    routes = [route_of(request.recipe, sites) for request in requests]
    results: dict[int, _Result] = {}
    for position, route in enumerate(routes):
        if route and route.is_in_place and requests[position].recipe != route.recipe:
            results[position] = refused

    end = len(requests)
    while waiting := _next_positions(routes[:end], results):
        answers = await make_calls({route: [requests[at] for at in positions] for route, positions in waiting.items()})
        for route, positions in waiting.items():
            for position, result in zip(positions, answers[route], strict=False):
                results[position] = result
                if _has_ended_process(result):
                    end = min(end, position + 1)
    return [results[position] for position in range(end)]


def _next_positions(routes: Sequence[Route], done: Mapping[int, object]) -> dict[Route, list[int]]:
    waiting: dict[Route, list[int]] = {}
    for position, route in enumerate(routes):
        if position not in done:
            positions = waiting.setdefault(route, [])
            if route is None or len(positions) < (1 if route.is_in_place else _MOST_CALLS_TO_A_SITE):
                positions.append(position)
    return waiting


def _has_ended_process(result: Observation | CallCoverage) -> bool:
    """A call whose coverage is measured is only interrupted when it runs out of time."""
    is_killed = isinstance(result, Observation) and result.status is CallStatus.TIMED_OUT
    return is_killed or result.status is CallStatus.CRASHED
