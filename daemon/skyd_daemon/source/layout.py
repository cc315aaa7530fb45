"""Writes statements with a given indentation, and hashes code regardless of its layout."""

import io
import tokenize
from collections.abc import Sequence

import libcst as cst

from skyd_daemon.source import names
from skyd_protocol.records import hash_of

# For these tokens only the kind matters, and not the whitespace that they are written with.
_STRUCTURE_TOKENS = {tokenize.INDENT, tokenize.DEDENT, tokenize.NEWLINE}


def to_lines(statements: Sequence[cst.BaseStatement], indent: str, margin: str = "") -> list[str]:
    """Return statements as lines without endings, with the usual blank lines around definitions.

    `indent` is one level of indentation, and `margin` is the indentation of the statements themselves.
    """
    gap = [""] if margin else ["", ""]
    lines: list[str] = []
    follows_definition = False
    for statement in statements:
        is_definition = isinstance(statement, names.DEFINITIONS)
        if lines and (is_definition or follows_definition):
            lines += gap
        comments = [line for line in getattr(statement, "leading_lines", ()) if line.comment]
        lines += _statement_lines(statement.with_changes(leading_lines=comments), indent, margin)
        follows_definition = is_definition
    return lines


def _statement_lines(statement: cst.BaseStatement, indent: str, margin: str) -> list[str]:
    module = cst.Module([], default_indent=indent)
    if not margin:
        return module.code_for_node(statement).split("\n")[:-1]
    # Inside a dummy `if`, LibCST adds the margin. Adding it to each line here would change multi-line strings.
    dummy = cst.If(cst.Name("_"), cst.IndentedBlock([statement], indent=margin))
    return module.code_for_node(dummy).split("\n")[1:-1]


def with_default_indent(module: cst.Module) -> cst.Module:
    """Return a copy in which every block takes its indentation from the module that it is written into."""

    class ClearIndent(cst.CSTTransformer):
        def leave_IndentedBlock(
            self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
        ) -> cst.IndentedBlock:
            return updated_node.with_changes(indent=None)

    return module.visit(ClearIndent())


def reindent_continuations(function: cst.FunctionDef, old_indent: str, new_indent: str) -> cst.FunctionDef:
    """Return a copy in which the body's continuation lines use `new_indent` for each level of `old_indent`."""

    class Reindent(cst.CSTTransformer):
        def leave_ParenthesizedWhitespace(
            self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
        ) -> cst.ParenthesizedWhitespace:
            whitespace = updated_node.last_line.value
            levels = whitespace.count(old_indent)
            if whitespace != old_indent * levels:
                return updated_node  # the line is aligned with something above it
            return updated_node.with_changes(last_line=cst.SimpleWhitespace(new_indent * levels))

    if old_indent == new_indent:
        return function
    return function.with_changes(body=function.body.visit(Reindent()))


def fingerprint(source: str) -> str:
    """Return a hash that is the same for sources that differ only in comments and spacing."""
    words = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type in _STRUCTURE_TOKENS:
            words.append(tokenize.tok_name[token.type])
        elif token.type not in (tokenize.COMMENT, tokenize.NL):
            words.append(token.string)
    return hash_of("\0".join(words))
