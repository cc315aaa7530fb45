"""A rewrite in its parts, and as the stand-alone source that is stored and shown to models."""

import functools
import io
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass, field

import libcst as cst

from skyd_daemon.source import imports, names
from skyd_daemon.source.imports import Import
from skyd_daemon.source.parse import FunctionNode, ParsedFile
from skyd_daemon.source_api import Rewrite
from skyd_protocol.records import hash_of

_LAYOUT = {tokenize.INDENT, tokenize.DEDENT, tokenize.NEWLINE}


@dataclass(frozen=True)
class Parts:
    """`helpers` go at module level; `methods` go beside the function, in the class named `owner`."""

    function: cst.FunctionDef
    owner: str | None
    imports: list[Import] = field(default_factory=list)
    helpers: list[cst.BaseStatement] = field(default_factory=list)
    methods: list[cst.FunctionDef] = field(default_factory=list)

    @classmethod
    def read(cls, source: str, name: str) -> "Parts":
        """The inverse of `rewrite`, in which the function or its class comes last."""
        module = restyled(cst.parse_module(source))
        *before, last = module.body
        found = [each for top in before if imports.is_import(top) for each in imports.imports_in(top)]
        helpers: list[cst.BaseStatement] = [top for top in before if not imports.is_import(top)]
        if helpers and helpers[0] is module.body[0]:
            helpers[0] = helpers[0].with_changes(leading_lines=module.header)
        if "." not in name:
            return cls(cst.ensure_type(last, cst.FunctionDef), None, found, helpers)
        owner = cst.ensure_type(last, cst.ClassDef)
        function, *methods = (cst.ensure_type(each, cst.FunctionDef) for each in owner.body.body)
        return cls(function, owner.name.value, found, helpers, methods)

    def to_rewrite(self, indent: str, notes: Sequence[str] = ()) -> Rewrite:
        sections = [imports.statements(self.imports), block(self.helpers, indent)]
        function = self.function.with_changes(leading_lines=())
        if self.owner:
            sections.append([f"class {self.owner}:", *block([function, *self.methods], indent, indent)])
        else:
            sections.append(block([function], indent))
        source = "\n\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
        return Rewrite(source, fingerprint(source), tuple(notes))


def block(statements: Sequence[cst.BaseStatement], indent: str, margin: str = "") -> list[str]:
    """Statements as lines, spaced as usual, with `indent` for each level and `margin` before all."""
    lines: list[str] = []
    was_definition = False
    for statement in statements:
        is_definition = isinstance(statement, (cst.FunctionDef, cst.ClassDef))
        if lines and (is_definition or was_definition):
            lines += [""] * (1 if margin else 2)
        comments = [line for line in getattr(statement, "leading_lines", ()) if line.comment]
        lines += _lines(statement.with_changes(leading_lines=comments), indent, margin)
        was_definition = is_definition
    return lines


def _lines(statement: cst.BaseStatement, indent: str, margin: str) -> list[str]:
    module = cst.Module([], default_indent=indent)
    if not margin:
        return module.code_for_node(statement).split("\n")[:-1]
    holder = cst.If(cst.Name("_"), cst.IndentedBlock([statement], indent=margin))
    return module.code_for_node(holder).split("\n")[1:-1]


def restyled(module: cst.Module) -> cst.Module:
    """Make every block take its indentation from the file that it is written into."""

    class Restyle(cst.CSTTransformer):
        def leave_IndentedBlock(
            self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
        ) -> cst.IndentedBlock:
            return updated_node.with_changes(indent=None)

    return module.visit(Restyle())


def continued(node: cst.FunctionDef, old: str, new: str) -> cst.FunctionDef:
    """Indent the body's continuation lines with `new` where they had `old`."""

    class Continue(cst.CSTTransformer):
        def leave_ParenthesizedWhitespace(
            self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
        ) -> cst.ParenthesizedWhitespace:
            space = updated_node.last_line.value
            whole = space == old * space.count(old)
            return updated_node.with_changes(
                last_line=cst.SimpleWhitespace(space.replace(old, new) if whole else space)
            )

    return node if old == new else node.with_changes(body=node.body.visit(Continue()))


def statements_of(function: cst.FunctionDef) -> list[cst.BaseStatement]:
    """A function's body as statements on lines of their own."""
    body = function.body
    if isinstance(body, cst.SimpleStatementSuite):
        return [cst.SimpleStatementLine([each.with_changes(semicolon=cst.MaybeSentinel.DEFAULT)]) for each in body.body]
    return list(cst.ensure_type(body, cst.IndentedBlock).body)


def with_body(original: cst.FunctionDef, new: cst.FunctionDef) -> cst.FunctionDef:
    """The original's decorators, signature and docstring, over the new function's code."""
    docstring = statements_of(original)[: original.get_docstring(clean=False) is not None]
    code = statements_of(new)[new.get_docstring(clean=False) is not None :]
    if code and not docstring:
        code[0] = code[0].with_changes(leading_lines=_from_first_comment(code[0]))
    header = getattr(original.body, "header", None) or getattr(original.body, "trailing_whitespace")  # noqa: B009
    return original.with_changes(body=cst.IndentedBlock(docstring + code, header=header), leading_lines=())


def _from_first_comment(statement: cst.BaseStatement) -> list[cst.EmptyLine]:
    lines = list(getattr(statement, "leading_lines", ()))
    return lines[next((index for index, line in enumerate(lines) if line.comment), len(lines)) :]


def original_parts(function: FunctionNode) -> Parts:
    node = cst.ensure_type(restyled(cst.Module([function.node])).body[0], cst.FunctionDef)
    return Parts(with_body(node, node), function.owner.name.value if function.owner else None)


def needed(wanted: set[str], offered: Sequence[cst.BaseStatement]) -> list[cst.BaseStatement]:
    """The statements that define the wanted names or fill them in, and those that these need in turn."""
    binds, reads = functools.cache(names.bound), functools.cache(names.free)
    chosen: set[cst.BaseStatement] = set()
    defined: set[str] = set()
    while more := [
        each
        for each in offered
        if each not in chosen and (binds(each) & wanted or (defined and _may_fill_in(each) and reads(each) & defined))
    ]:
        chosen.update(more)
        wanted = wanted.union(*map(reads, more))
        defined = defined.union(*(binds(each) for each in more if not imports.is_import(each)))
    return [each for each in offered if each in chosen]


def _may_fill_in(statement: cst.BaseStatement) -> bool:
    """Such as `TABLE[0] = 1`, `TABLE.append(1)` or a loop of them, and unlike `print(TABLE)`."""
    if isinstance(statement, (cst.For, cst.While)):
        return True
    first = statement.body[0] if isinstance(statement, cst.SimpleStatementLine) else None
    if isinstance(first, cst.Expr):
        return isinstance(first.value, cst.Call) and isinstance(first.value.func, cst.Attribute)
    return isinstance(first, (cst.Assign, cst.AugAssign, cst.Del)) and not names.bound(statement)


def context_of(file: ParsedFile, function: FunctionNode, wanted: set[str]) -> list[cst.BaseStatement]:
    """What the function uses of its own file: module-level code, then the members of its class."""
    members: list[cst.BaseStatement] = []
    if function.owner:
        others = [
            each
            for each in function.owner.body.body
            if isinstance(each, cst.BaseStatement) and each is not function.node
        ]
        attributes = {"__init__", "__post_init__"} | {
            each.attr.value for each in names.find(function.node, cst.Attribute)
        }
        while more := [
            each
            for each in others
            if each not in members and (names.bound(each) & attributes or isinstance(each, cst.SimpleStatementLine))
        ]:
            members += more
            attributes |= {each.attr.value for member in more for each in names.find(member, cst.Attribute)}
        owner = function.owner.with_changes(body=cst.IndentedBlock([each for each in others if each in members]))
        members = [owner]
    wanted = wanted.union(names.free(function.node), *map(names.free, members))
    return needed(wanted, [top for top in file.module.body if top is not function.top]) + members


def fingerprint(source: str) -> str:
    """The same for sources that differ only in comments and spacing."""
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    kept = [
        tokenize.tok_name[token.type] if token.type in _LAYOUT else token.string
        for token in tokens
        if token.type not in (tokenize.COMMENT, tokenize.NL)
    ]
    return hash_of("\0".join(kept))
