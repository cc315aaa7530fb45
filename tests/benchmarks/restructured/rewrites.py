"""Loads model-written right rewrites that restructure the whole body of 30 of the drawn library functions.

They are the first ten of each library's functions in `libraries.toml`, in the order of `random.Random(0).sample`. That
order held two of PyMeeus's `main` functions, which were passed over: each prints a tour of its module, so a rewrite
would be a copy of the library's text. A library's TOML file holds only the new bodies, and probes that test them.
"""

import ast
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.libraries import LIBRARIES, Entry, drawn, functions


@dataclass(frozen=True)
class Rewrite:
    """`probe` is an expression that calls the function on values from `draw`. It runs in the module, after `setup`.

    The judge is given the `body`, and never the `probe` or the `setup`.
    """

    entry: Entry
    body: str
    probe: str
    setup: str = ""

    def module(self, folder):
        """The text of the function's file with the new body. The signature, decorators and docstring stay."""
        root = folder / self.entry.library
        [node] = [each.node for each in functions(root, self.entry.file) if each.node.lineno == self.entry.line]
        first = node.body[0] if ast.get_docstring(node) is None else node.body[1]
        lines = (root / self.entry.file).read_text(encoding="utf-8").split("\n")
        lines[first.lineno - 1 : node.end_lineno] = textwrap.indent(self.body, " " * first.col_offset).splitlines()
        return "\n".join(lines)


def load():
    entries = {(entry.library, entry.name): entry for entry in drawn()}
    rewrites = []
    for library in LIBRARIES:
        text = Path(__file__).with_name(f"{library.name}.toml").read_text(encoding="utf-8")
        for table in tomllib.loads(text)["rewrite"]:
            entry = entries[library.name, table.pop("name")]
            rewrites.append(Rewrite(entry, **table))
    return rewrites
