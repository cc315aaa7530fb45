"""Plants bugs in functions, one small change at a time, and leaves every other line as and where it was."""

import ast
import copy
import itertools
import warnings
from dataclasses import dataclass

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DROPPABLE = (ast.Assign, ast.AugAssign, ast.Expr, ast.Delete, ast.Break, ast.Continue, ast.Return, ast.Raise)
CONDITIONAL = (ast.If, ast.IfExp, ast.While)
# Before Python 3.12 the parts of an f-string have no reliable position.
OPAQUE = (ast.Raise, ast.JoinedStr)
UNTOUCHED_FIELDS = {"decorator_list", "returns", "annotation", "type_params", "msg", "pattern"}
OPERATORS = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Add,),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.FloorDiv: (ast.Mult, ast.Div),
    ast.Mod: (ast.FloorDiv,),
    ast.Pow: (ast.Mult,),
    ast.LShift: (ast.RShift,),
    ast.RShift: (ast.LShift,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.BitXor: (ast.BitOr,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
}
PAIRS = [
    ("min", "max"),
    ("any", "all"),
    ("floor", "ceil"),
    ("lower", "upper"),
    ("lstrip", "rstrip"),
    ("find", "rfind"),
    ("startswith", "endswith"),
    ("bisect_left", "bisect_right"),
    ("argmin", "argmax"),
    ("minimum", "maximum"),
]
OPPOSITES = dict(PAIRS) | {second: first for first, second in PAIRS}


@dataclass(frozen=True)
class Mutant:
    """`source` is the whole text, with one change that starts on `line`."""

    source: str
    line: int
    description: str


def mutants(source, name=None, lines=None):
    """Yields the distinct mutants of the bodies of the functions in `source`, always in the same order.

    `name`, such as `f` or `Class.method`, keeps to one function; `lines`, such as a range, to changes that start there.
    Signatures, decorators, docstrings, annotations, f-strings and the messages of `raise` and `assert` never change.
    """
    functions = [node for path, node in _functions(ast.parse(source)) if name in (None, path)]
    if name and not functions:
        raise LookupError(f"The source has no function {name!r}.")
    seen = {source}
    for node in itertools.chain.from_iterable(map(_mutable, functions)):
        for old, new in _changes(node):
            if lines is not None and old.lineno not in lines:
                continue
            text = _spliced(source, old, new)
            if text not in seen and _compiles(text):
                seen.add(text)
                yield Mutant(text, old.lineno, f"`{_brief(old)}` becomes `{_brief(new)}`")


def _functions(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, FUNCTIONS):
            yield prefix + child.name, child
        else:
            yield from _functions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


def _mutable(node):
    if isinstance(node, ast.arguments) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return
    yield node
    if isinstance(node, OPAQUE):
        return
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in UNTOUCHED_FIELDS:
                yield from _mutable(child)


def _changes(node):
    """Pairs of a node and what takes its place."""
    match node:
        case ast.Compare(ops=operators):
            for index, operator in enumerate(operators):
                for other in OPERATORS[type(operator)]:
                    yield node, _with(node, ops=[*operators[:index], other(), *operators[index + 1 :]])
        case ast.BinOp() | ast.BoolOp() | ast.AugAssign():
            for other in OPERATORS.get(type(node.op), ()):
                yield node, _with(node, op=other())
        case ast.UnaryOp(op=ast.Not() | ast.USub() | ast.Invert()):
            yield node, node.operand
        case ast.Constant(value=bool()):
            yield node, ast.Constant(not node.value)
        case ast.Constant(value=int() | float()):
            for value in (node.value + 1, node.value - 1):
                if value != node.value:
                    yield node, ast.Constant(value)
        case ast.Call(func=ast.Name(id=called)) if called in OPPOSITES:
            yield node.func, ast.Name(OPPOSITES[called])
        case ast.Call(func=ast.Attribute(attr=called)) if called in OPPOSITES:
            yield node.func, _with(node.func, attr=OPPOSITES[called])
        case ast.Call(func=ast.Name(id="abs" | "sorted" | "reversed"), args=[only]):
            yield node, only
        case ast.Break():
            yield node, ast.Continue()
        case ast.Continue():
            yield node, ast.Break()
    tests = [node.test] if isinstance(node, CONDITIONAL) else node.ifs if isinstance(node, ast.comprehension) else []
    for test in tests:
        # Dropping the `not`, or swapping `==`, `is` or `in`, negates those conditions already.
        swapped = isinstance(test, ast.Compare) and len(test.ops) == len(OPERATORS[type(test.ops[0])]) == 1
        if not swapped and not (isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)):
            yield test, ast.UnaryOp(ast.Not(), test)
    if isinstance(node, DROPPABLE):
        yield node, ast.Pass()


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _spliced(source, old, new):
    # Columns count bytes of UTF-8.
    data = source.encode()
    starts = [0, *itertools.accumulate(map(len, data.splitlines(keepends=True)))]
    start, end = starts[old.lineno - 1] + old.col_offset, starts[old.end_lineno - 1] + old.end_col_offset
    text = ast.unparse(new) + "\n" * (old.end_lineno - old.lineno)
    if isinstance(old, ast.expr):
        text = f"({text})"
    return data[:start].decode() + text + data[end:].decode()


def _compiles(text):
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(text, "<mutant>", "exec", dont_inherit=True)
        except SyntaxError:
            return False
    return True


def _brief(node):
    text = ast.unparse(node)
    return text if len(text) <= 60 else f"{text[:57]}..."
