"""Converts a rewrite between its parts and the stand-alone source that is stored and shown to models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile

import libcst as cst

from skyd_daemon.source import imports, layout
from skyd_daemon.source.imports import Import
from skyd_daemon.source.parse import FunctionNode
from skyd_daemon.source_api import Rewrite


@dataclass(frozen=True)
class Parts:
    """A version of a function, and the code that it adds to the function's file."""

    function: cst.FunctionDef
    owner: str | None
    """The name of its class, if it is a method."""
    imports: list[Import] = field(default_factory=list)
    helpers: list[cst.BaseStatement] = field(default_factory=list)
    """New module-level functions, classes and constants."""
    methods: list[cst.FunctionDef] = field(default_factory=list)
    """New methods of its class."""

    @classmethod
    def of_original(cls, function: FunctionNode) -> "Parts":
        """Return the parts of a function as its file has it."""
        module = layout.with_default_indent(cst.Module([function.node]))
        node = cst.ensure_type(module.body[0], cst.FunctionDef)
        # Giving the function its own body lays it out as every rewrite is, even if it was written on one line.
        return cls(with_body(node, node), function.owner.name.value if function.owner else None)

    @classmethod
    def read(cls, source: str, name: str) -> "Parts":
        """Return the parts of source that `to_rewrite` has written. `name` is the function's qualified name."""
        module = layout.with_default_indent(cst.parse_module(source))
        *earlier_statements, last = module.body
        imported: list[Import] = []
        helpers: list[cst.BaseStatement] = []
        for statement in earlier_statements:
            if imports.is_import(statement):
                imported += imports.imports_in(statement)
            elif statement is module.body[0]:
                # LibCST keeps the comments above a module's first statement in the module's header.
                helpers.append(statement.with_changes(leading_lines=module.header))
            else:
                helpers.append(statement)
        if "." not in name:
            return cls(cst.ensure_type(last, cst.FunctionDef), None, imported, helpers)
        owner = cst.ensure_type(last, cst.ClassDef)
        function, *methods = (cst.ensure_type(member, cst.FunctionDef) for member in owner.body.body)
        return cls(function, owner.name.value, imported, helpers, methods)

    def to_rewrite(self, indent: str, notes: Sequence[str] = ()) -> Rewrite:
        """Write the imports, then the helpers, and last the function or its class."""
        sections = [imports.to_lines(self.imports), layout.to_lines(self.helpers, indent)]
        function = self.function.with_changes(leading_lines=())
        if self.owner:
            members = layout.to_lines([function, *self.methods], indent, margin=indent)
            sections.append([f"class {self.owner}:", *members])
        else:
            sections.append(layout.to_lines([function], indent))
        source = "\n\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
        return Rewrite(source, layout.fingerprint(source), tuple(notes))


def statements_of(function: cst.FunctionDef) -> list[cst.BaseStatement]:
    """Return a function's body as statements on lines of their own, even if it follows the colon."""
    body = function.body
    if isinstance(body, cst.SimpleStatementSuite):
        statements = [statement.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for statement in body.body]
        return [cst.SimpleStatementLine([statement]) for statement in statements]
    return list(cst.ensure_type(body, cst.IndentedBlock).body)


def with_body(original: cst.FunctionDef, new: cst.FunctionDef) -> cst.FunctionDef:
    """Return a function with the original's decorators, signature and docstring, and the new function's code."""
    statements = statements_of(new)
    if _has_docstring(new):
        del statements[0]
    if _has_docstring(original):
        statements.insert(0, statements_of(original)[0])
    elif statements:
        statements[0] = _without_opening_blank_lines(statements[0])

    # This holds any comment on the line of the signature's colon.
    if isinstance(original.body, cst.SimpleStatementSuite):
        after_colon = original.body.trailing_whitespace
    else:
        after_colon = cst.ensure_type(original.body, cst.IndentedBlock).header
    return original.with_changes(body=cst.IndentedBlock(statements, header=after_colon), leading_lines=())


def _has_docstring(function: cst.FunctionDef) -> bool:
    return function.get_docstring(clean=False) is not None


def _without_opening_blank_lines(statement: cst.BaseStatement) -> cst.BaseStatement:
    lines_above = getattr(statement, "leading_lines", ())
    return statement.with_changes(leading_lines=list(dropwhile(lambda line: not line.comment, lines_above)))
