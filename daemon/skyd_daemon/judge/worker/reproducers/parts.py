"""Writes expressions for the part of a value in which two trees differ, from the whole value down to that part."""

from collections.abc import Iterator, Mapping
from typing import Any

from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.values.tolerance import FloatTolerance

_MOST_NAMESAKES = 3
_DEEPEST_NAMESAKE = 4
_ITEMS_SEARCHED = 4

_OF_AN_ARRAY = ("{0}.tolist()", "({0}.dtype.name, {0}.shape, {0}.flags.writeable)")
_OF_A_TABLE = (
    "{0}.to_csv()",
    "(str({0}.dtypes), str({0}.index), getattr({0}, 'name', None), {0}.attrs)",
    "{0}.tolist()",
)
_OF_AN_OBJECT = ("{0}.getvalue()", "({0}.closed, {0}.closed or {0}.tell())", "{0}.getstate()", "list({0})")
_OF_A_FUNCTION = ("inspect.getclosurevars({0})[:2]",)
OF_A_CONNECTION = (
    "({0}.in_transaction, {0}.isolation_level, {0}.row_factory is None)",
    "list({0}.iterdump())",
    "{0}.rollback() or list({0}.iterdump())",
    "[{0}.execute('pragma ' + name).fetchone()[0] for name in ('foreign_keys', 'synchronous', 'journal_mode')]",
)


def to_difference(
    expression: str, expected: Tree, seen: Tree, tolerance: FloatTolerance, others: Mapping[str, Tree] = {}
) -> list[str]:
    """`others` are the trees of further variables, with which the value may share an object."""
    whole = {**others, expression: expected}, {**others, expression: seen}
    path = [expression]
    while step := _differing_part(path[-1], expected, seen, tolerance):
        part, expected, seen = step
        path.append(part)
    innermost = path[-1]
    sharing = [
        f"{innermost} is {other}"
        if "a view" not in tree[1]
        else f'sys.modules["numpy"].shares_memory({innermost}, {other})'
        for tree, trees in zip((expected, seen), whole, strict=True)
        if isinstance(tree, list) and (tree[0] == "alias" or "a view" in tree[1])
        for other in _namesakes(tree[1].partition("[")[0], trees, innermost)
    ]
    views = [view.format(innermost) for view in _views_of(expected)]
    return list(dict.fromkeys([*sharing, expression, innermost, *views, *path[-2:-1]]))


def _views_of(tree: Tree) -> list[str]:
    """What else to look at, where a repr may hide the difference."""
    views = ["type({0}).__name__"]
    match tree:
        case [_, str(name), _] if name.startswith("numpy"):
            views += _OF_AN_ARRAY
        case [_, str(name), _] if name.startswith("pandas"):
            views += _OF_A_TABLE
        case ["object", "sqlite3:Connection", _]:
            views += OF_A_CONNECTION
        case ["object", "function", _]:
            views += _OF_A_FUNCTION
        case ["object", _, _]:
            views += _OF_AN_OBJECT
        case ["seq" | "map" | "set", _, _]:
            views += ["len({0})", "list({0})"]
    return [*views, "type({0}).__module__"]


def _differing_part(
    expression: str, expected: Tree, seen: Tree, tolerance: FloatTolerance
) -> tuple[str, Tree, Tree] | None:
    if not (isinstance(expected, list) and isinstance(seen, list) and expected[:2] == seen[:2]):
        return None
    if expected[0] == "seq" and len(expected[2]) != len(seen[2]):
        return None
    seen_parts = dict(_parts_of(expression, seen))
    for part, tree in _parts_of(expression, expected):
        if part not in seen_parts:
            return (part, tree, None) if expected[0] == "object" else None
        if not tolerance.same(tree, seen_parts[part]):
            return part, tree, seen_parts[part]
    return None


def _parts_of(expression: str, tree: Tree) -> Iterator[tuple[str, Any]]:
    match tree:
        case [_, str(name), _] if name.startswith(("numpy", "pandas", "sqlite3", "function", "_io", "complex")):
            return
        case ["seq", name, list(items)]:
            indexable = expression if name in ("list", "tuple") or expression.isidentifier() else f"list({expression})"
            indexable = f"list({expression})" if name.startswith("dict_") else indexable
            yield from ((f"{indexable}[{index}]", item) for index, item in enumerate(items))
        case ["map", _, list(parts)]:
            for index, (key, value) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
                is_plain = type(key) in (str, int)
                yield f"{expression}[{key!r}]" if is_plain else f"list({expression}.values())[{index}]", value
        case ["object", _, ["", ["seq", "iterator", list(rows)]]]:  # a query
            yield from ((f"list({expression})[{index}]", row) for index, row in enumerate(rows))
        case ["object", _, list(parts)]:
            named = zip(parts[::2], parts[1::2], strict=True)
            yield from ((f"{expression}.{name}", value) for name, value in named if name.isidentifier())


def _namesakes(type_name: str, trees: dict[str, Tree], but: str) -> list[str]:
    """Return expressions for some other values of this type."""
    found = []
    level = list(trees.items())
    for _ in range(_DEEPEST_NAMESAKE):
        for expression, tree in level:
            if isinstance(tree, list) and tree[0] != "alias" and tree[1].partition("[")[0] == type_name:
                found.append(expression)
        level = [part for entry in level for part in list(_parts_of(*entry))[:_ITEMS_SEARCHED]]
    # The nearest to it in its path is the likeliest to be the same object.
    found.sort(key=lambda other: other.count("[") + other.count(".") != but.count("[") + but.count("."))
    return [other for other in found if other != but][:_MOST_NAMESAKES]


def nodes_in(expression: str, tree: Tree) -> list[tuple[str, list[Any]]]:
    """Return the value's first few parts that are no scalars, the outermost first."""
    nodes = [(expression, tree)]
    for part, node in nodes[:]:
        nodes += list(_parts_of(part, node))[:_ITEMS_SEARCHED]
    for part, node in nodes[1:]:
        nodes += list(_parts_of(part, node))[:1]
    return [(part, node) for part, node in nodes if isinstance(node, list) and node[0] != "text"]
