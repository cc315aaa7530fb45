"""Says how a script can see each kind of difference in a call's result or its arguments."""

from collections.abc import Iterator

from skyd_daemon.judge.worker.reproducers import parts
from skyd_daemon.judge.worker.reproducers.watches import Outcomes, Watch, Watches


def _raised(outcomes: Outcomes) -> Iterator[Watch]:
    if "raised" in outcomes.expected:
        yield Watch(["type(result).__name__"], uses_arguments=False)
    else:
        yield Watch(["result", "type(result).__name__"], uses_arguments=False)


def _later_steps(outcomes: Outcomes) -> Iterator[Watch]:
    pairs = zip(outcomes.expected.get("then", ()), outcomes.seen.get("then", ()), strict=False)
    for number, (expected, seen) in enumerate(pairs):
        if not outcomes.tolerance.same(expected, seen):
            yield Watch(parts.to_difference("outcome", expected, seen, outcomes.tolerance), step=number)
            return


def _arguments(outcomes: Outcomes) -> Iterator[Watch]:
    for name, expected, seen in outcomes.differing("arguments")[:1]:
        yield Watch(parts.to_difference(name, expected, seen, outcomes.tolerance, outcomes.seen["arguments"]))


def _returned(outcomes: Outcomes) -> Iterator[Watch]:
    if "returned" in outcomes.expected and "returned" in outcomes.seen:
        trees, arguments = (outcomes.expected["returned"], outcomes.seen["returned"]), outcomes.seen["arguments"]
        expressions = parts.to_difference("result", *trees, outcomes.tolerance, arguments)
        yield Watch(expressions, uses_arguments=" is " in expressions[0] or "shares_memory" in expressions[0])


def _loaded_relations(outcomes: Outcomes) -> Iterator[Watch]:
    relations = sorted(
        {name.rpartition(".")[2] for each in outcomes.expected.get("loaded", {}).values() for name in each}
    )
    caches = 'vars({0}), vars({0}).get("_prefetched_objects_cache", ()), '
    caches += 'vars(getattr({0}, "_state", {0})).get("fields_cache", ())'
    nodes = parts.nodes_in("result", outcomes.expected.get("returned"))
    models = [part for part, node in nodes if node[0] == "object"]
    for model in [*models[:2], "next(iter(result))"]:
        loaded = f"[name for name in {relations} if any(name in cache for cache in ({caches.format(model)}))]"
        members = [f"getattr({model}.{name}, 'all', lambda: {model}.{name})()" for name in relations]
        yield Watch([loaded, *(f"[each.id for each in {related}]" for related in members)])


def _exception_attributes(_outcomes: Outcomes) -> Iterator[Watch]:
    yield Watch(["result.code if isinstance(result, SystemExit) else vars(result)"], uses_arguments=False)


def _callbacks(outcomes: Outcomes) -> Iterator[Watch]:
    calls = [call for observed in (outcomes.expected, outcomes.seen) for call in observed.get("callbacks", "   ")[2]]
    names = dict.fromkeys(call[2][0] for call in calls if isinstance(call, list))
    noting = [f"{name} = lambda *given, **named: called.append(copy.deepcopy((given, named)))\n" for name in names]
    yield Watch(["called", "len(called)"], before=f"called = []\n{''.join(noting)}")


def _held_containers(outcomes: Outcomes) -> Iterator[Watch]:
    for label, expected, seen in outcomes.differing("held")[:1]:
        before = f"held = {label.removeprefix('what was ')}\n"
        yield Watch(parts.to_difference("held", expected, seen, outcomes.tolerance), before)


def _reused_result(outcomes: Outcomes) -> Iterator[Watch]:
    nodes = [part for part, _ in parts.nodes_in("result", outcomes.seen.get("returned"))]
    yield Watch([f"{part} is {part.replace('result', 'earlier', 1)}" for part in nodes])


WATCHES: dict[str, Watches] = {
    "raised": _raised,
    "then": _later_steps,
    "arguments": _arguments,
    "returned": _returned,
    "loaded": _loaded_relations,
    "carried": _exception_attributes,
    "callbacks": _callbacks,
    "held": _held_containers,
    "reused": _reused_result,
}
