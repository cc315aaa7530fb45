"""Renders the parts of the page. Each is HTML, under the id of the element that it fills."""

import math
from typing import Any

from skyd._live.state import ViewerState
from skyd.client import AsyncClient
from skyd.reporting import facts, lineage
from skyd.reporting.lineage import TreeRow
from skyd.reporting.templating import template
from skyd.web import figures
from skyd.web.place import Order, Place
from skyd_protocol.errors import NotFound
from skyd_protocol.records import Candidate

_SEARCHES_A_PAGE = 50
_CANDIDATES_A_PAGE = 100


async def of_list(client: AsyncClient, place: Place) -> dict[str, str]:
    page = max(1, place.page)
    found = await client.list_searches(offset=(page - 1) * _SEARCHES_A_PAGE, limit=_SEARCHES_A_PAGE + 1)
    has_more = len(found) > _SEARCHES_A_PAGE
    return _rendered("searches", place=place, summaries=found[:_SEARCHES_A_PAGE], page=page, has_more=has_more)


def of_search(state: ViewerState, place: Place) -> dict[str, str]:
    summary, chosen = state.summary, chosen_in(state, place)
    rows = _ordered(state, place.order)
    position = next((index for index, row in enumerate(rows) if row.candidate is chosen), 0)
    pages = math.ceil(len(rows) / _CANDIDATES_A_PAGE)
    page = min(place.page, pages) or position // _CANDIDATES_A_PAGE + 1

    orders: list[Order] = ["lineage", "best", "newest"]
    if any(candidate.island is not None for candidate in state.candidates):
        orders.append("islands")
    return _rendered(
        "heading",
        "axes",
        "orders",
        "candidates",
        place=place,
        summary=summary,
        state=state,
        axes=figures.axes(summary),
        orders=orders,
        chosen=chosen,
        before=rows[max(0, position - 1)].candidate.candidate_id if rows else "",
        after=rows[min(len(rows) - 1, position + 1)].candidate.candidate_id if rows else "",
        tree_rows=rows[(page - 1) * _CANDIDATES_A_PAGE : page * _CANDIDATES_A_PAGE],
        page=page,
        pages=pages,
    )


async def of_candidate(client: AsyncClient, state: ViewerState, place: Place) -> dict[str, str]:
    summary, chosen = state.summary, chosen_in(state, place)
    if chosen is None:
        return {"detail": ""}
    other = _known(state, place.against) if place.against else None
    texts = await client.source(summary.ref, chosen.candidate_id, diff=False)
    change = None
    if place.tab == "diff" and (other or not chosen.operator.is_starting_point):
        change = await client.change(summary.ref, chosen.candidate_id, against=place.against or None)
    return _rendered("detail", place=place, summary=summary, chosen=chosen, other=other, texts=texts, change=change)


def chosen_in(state: ViewerState, place: Place) -> Candidate | None:
    if place.candidate:
        return _known(state, place.candidate)
    if selected := state.summary.selected:
        return _known(state, selected.candidate_id)
    return state.candidates[0] if state.candidates else None


def _known(state: ViewerState, candidate_id: str) -> Candidate:
    if candidate_id not in state.index_by_id:
        raise NotFound(f"This search has no candidate {candidate_id}.")
    return state.candidate(candidate_id)


def _ordered(state: ViewerState, order: Order) -> list[TreeRow]:
    if order == "lineage":
        return lineage.tree(state.candidates)
    if order == "newest":
        return [TreeRow("", candidate) for candidate in reversed(state.candidates)]
    ranked = sorted(state.candidates, key=lambda candidate: facts.rank(candidate, state.summary))
    if order == "islands":
        ranked.sort(key=lambda candidate: -1 if candidate.island is None else candidate.island)
    return [TreeRow("", candidate) for candidate in ranked]


def _rendered(*names: str, **values: Any) -> dict[str, str]:
    page = template("live.html")
    return {name: page.render(part=name, **values) for name in names}
