"""Joins one of the runner's modules and all that it imports from the runner into a single text, which needs no skyd.

The modules end up in one namespace. So no two may define the same top-level name, and they must import from each
other at the top level, as `from .module import name`.
"""

import ast
import importlib.util
from collections.abc import Iterable
from importlib import resources


def bundle(module: str, extra_imports: Iterable[str] = ()) -> str:
    """Return the source of a module and its dependencies. Their other imports, and `extra_imports`, come first."""
    collector = _Collector()
    collector.plain_imports.update(extra_imports)
    collector.add(module)
    imports = [f"import {name}" for name in sorted(collector.plain_imports)]
    for source, names in sorted(collector.from_imports.items()):
        imports.append(f"from {source} import {', '.join(sorted(names))}")
    return "\n\n\n".join(["\n".join(imports), *collector.bodies.values()])


class _Collector:
    """Takes modules apart into their absolute imports and their bodies."""

    def __init__(self) -> None:
        self.plain_imports: set[str] = set()
        self.from_imports: dict[str, set[str]] = {}
        self.bodies: dict[str, str] = {}
        """The code of each module below its imports. A module comes after those that it imports."""

    def add(self, module: str) -> None:
        if module in self.bodies:
            return
        package, _, name = module.rpartition(".")
        source = (resources.files(package) / f"{name}.py").read_text("utf-8")
        docstring, *statements = ast.parse(source).body
        end_of_imports = docstring.end_lineno
        for statement in statements:
            match statement:
                case ast.Import(names=names):
                    self.plain_imports.update(map(ast.unparse, names))
                case ast.ImportFrom(module=str(imported), names=names, level=0):
                    self.from_imports.setdefault(imported, set()).update(map(ast.unparse, names))
                case ast.ImportFrom(module=str(imported), level=level):
                    self.add(importlib.util.resolve_name("." * level + imported, package))
                case _:
                    break
            end_of_imports = statement.end_lineno
        body = "\n".join(source.split("\n")[end_of_imports:]).strip()
        self.bodies[module] = f"# From {module}.\n\n{body}"
