"""Work that gives the same answer on every pass of a loop is done once, before it."""

from collections.abc import Iterator

import libcst as cst

from skyd_daemon.agents.offline.worker.scope import (
    MUTATORS,
    Changes,
    Idea,
    Scope,
    assignment,
    changes_any,
    lines_above,
    path_of,
    reassigned,
    singular,
    standalone,
    statements,
    stem,
)
from skyd_daemon.source import names
from skyd_daemon.source.names import code

# Too cheap to be worth a name, good for one pass only, or done for its effect.
_STAYS = frozenset(
    {"len", "range", "enumerate", "zip", "iter", "reversed", "map", "filter", "isinstance", "items", "keys", "values"}
    | {"next", "print", "input", "open", "random", "randint", "choice", "uniform", "time", "read", "readline", "copy"}
    | MUTATORS
)
_NAMES = {"sum": "total", "max": "largest", "min": "smallest", "sorted": "ordered", "compile": "pattern"}


def hoist(scope: Scope) -> Iterator[Idea]:
    groups: dict[cst.CSTNode, dict[str, list[cst.BaseExpression]]] = {}
    covered: set[cst.CSTNode] = set()
    for node in scope.nodes:
        if (
            isinstance(node, cst.BaseExpression)
            and node not in covered
            and _is_work(scope, node)
            and (loop := scope.steady_loop(node, node))
        ):
            groups.setdefault(loop, {}).setdefault(code(node), []).append(node)
            covered.update(names.walk(node))
    for loop, found in groups.items():
        yield _moved(scope, loop, found, None)
        # Before a loop that never runs, `max` of nothing or a division by zero would raise where nothing did.
        if guard := _runs_if(loop):
            yield _moved(scope, loop, found, guard)


def _moved(scope: Scope, loop: cst.CSTNode, found: dict[str, list[cst.BaseExpression]], guard: str | None) -> Idea:
    changes: Changes = {}
    setup: list[cst.BaseStatement] = []
    chosen: set[str] = set()
    for nodes in found.values():
        line = scope.statement(nodes[0])
        whole = assignment(line)
        text = standalone(code(nodes[0].with_changes(lpar=(), rpar=())))
        value = f"{text} if {guard} else None" if guard else text
        alone = line is not scope.statement(loop) and len(getattr(scope.parent(line), "body", ())) > 1
        if (
            whole
            and whole[1] is nodes[0]
            and alone
            and sum(whole[0] in names.bound_by(each) for each in scope.nodes) == 1
        ):
            name = whole[0]
            comments = [each for each in lines_above(line) if each.comment]
            setup.append(reassigned(line, value).with_changes(leading_lines=comments))
            changes[line] = []
        else:
            name = scope.fresh(
                *(each for each in (*_wishes(nodes[0]), "fixed", f"fixed_{len(chosen)}") if each not in chosen)
            )
            setup += statements(f"{name} = {value}")
        chosen.add(name)
        changes |= {node: cst.Name(name) for node in nodes}
    summary = f"compute {' and '.join(found)} once, before the loop" + (", if it runs" if guard else "")
    return scope.idea(" ".join(summary.split()), changes, {scope.statement(loop): setup})


def _is_work(scope: Scope, node: cst.BaseExpression) -> bool:
    if not isinstance(node, (cst.Call, cst.ListComp, cst.SetComp, cst.DictComp, cst.BinaryOperation, cst.Subscript)):
        return False
    called = {
        code(each.func).rpartition(".")[2]
        for each in names.find(node, cst.Call)
        if each.args or isinstance(each.func, cst.Attribute)
    }
    costly = called - _STAYS or isinstance(node, (cst.ListComp, cst.SetComp, cst.DictComp))
    outer = code(node.func).rpartition(".")[2] if isinstance(node, cst.Call) else ""
    if (
        not costly
        or outer in _STAYS
        or (outer[:1].isupper() and outer != "Counter")
        or called & MUTATORS
        or not scope.loops(node)
    ):
        return False
    parent = scope.parent(node)
    if isinstance(parent, (cst.Expr, cst.Raise, cst.Return, cst.AssignTarget, cst.Await)):
        return False
    # A result that the loop goes on to change must be made anew on each pass.
    line = scope.statement(node)
    whole = assignment(line)
    if whole and whole[1] is node:
        rest = [each for each in getattr(scope.parent(line), "body", ()) if each is not line]
        return not any(changes_any(each, cst.Name(whole[0])) for each in rest)
    return True


def _wishes(node: cst.BaseExpression) -> list[str]:
    if (
        isinstance(node, cst.BinaryOperation)
        and code(node.left).startswith("sum(")
        and code(node.right).startswith("len(")
    ):
        return ["mean"]
    calls = names.find(node, cst.Call)
    if not isinstance(node, (cst.Call, cst.Subscript)) or not calls:
        return ["values"] if isinstance(node, (cst.ListComp, cst.SetComp, cst.DictComp)) else ["term"]
    call = calls[0]
    verb = code(call.func).rpartition(".")[2].strip("_").removeprefix("get_").removeprefix("compute_")
    subjects = [each.value for each in call.args[:1]] + (
        [call.func.value] if isinstance(call.func, cst.Attribute) else []
    )
    noun = next((stem(each) for each in subjects if stem(each) not in ("", "self")), "")
    if not verb.isidentifier():
        return []
    if verb in ("sorted", "max", "min") and noun:
        return [f"{verb}_{noun if verb == 'sorted' else singular(noun)}"]
    return [
        name
        for name in (_NAMES.get(verb), noun and f"{noun}_{verb.lower()}", verb.lower(), f"{verb.lower()}_value")
        if name
    ]


def _runs_if(loop: cst.CSTNode) -> str | None:
    """The collection that a loop goes through, which is true when the loop runs at all."""
    source = loop.iter if isinstance(loop, cst.For) else getattr(getattr(loop, "for_in", None), "iter", None)
    while (
        isinstance(source, cst.Call)
        and source.args
        and code(source.func) in ("enumerate", "range", "len", "sorted", "zip")
    ):
        source = source.args[-1 if code(source.func) == "range" else 0].value
    if (
        isinstance(source, cst.Call)
        and isinstance(source.func, cst.Attribute)
        and source.func.attr.value in ("items", "values", "keys")
    ):
        source = source.func.value
    return path_of(source) if source else None
