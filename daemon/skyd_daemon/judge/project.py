"""Works out where a file stands in its project, so that it is imported as its own package would import it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skyd_protocol.projects import project_root


@dataclass(frozen=True)
class Project:
    """The project around one Python file."""

    root: Path
    file: str
    """The file's path from the root."""
    module: str
    search_path: tuple[Path, ...]
    """The folders to put on `sys.path`. The module is imported from the first."""

    @classmethod
    def around(cls, path: Path, relative_imports: bool, within: Path | None = None) -> Self:
        """`within` is the root of a larger project, if the file is to count as part of that."""
        import_root = path.parent
        while (import_root / "__init__.py").is_file() and import_root.name.isidentifier():
            import_root = import_root.parent
        root = project_root(import_root)
        sources = root / "src" if (root / "src").is_dir() else root

        if relative_imports and import_root == path.parent:
            # The file is in a namespace package, which has no `__init__.py` to show where it starts.
            enclosing = [folder for folder in (sources, root) if folder in import_root.parents]
            import_root = enclosing[0] if enclosing else import_root.parent

        names = [*path.parent.relative_to(import_root).parts, path.stem.replace(".", "_")]
        if names[-1] == "__init__" and len(names) > 1:
            names.pop()
        search_path = tuple(dict.fromkeys((import_root, sources, root)))
        root = within or root
        return cls(root, str(path.relative_to(root)), ".".join(names), search_path)
