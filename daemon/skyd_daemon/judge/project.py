"""Works out where a file stands in its project, so that it is imported as its own package would import it."""

from dataclasses import dataclass
from pathlib import Path

from skyd_protocol.projects import project_root


@dataclass(frozen=True)
class Project:
    root: Path
    module: str
    search_path: tuple[Path, ...]

    @classmethod
    def around(cls, path: Path, relative_imports: bool) -> "Project":
        base = path.parent
        while (base / "__init__.py").is_file() and base.name.isidentifier():
            base = base.parent
        root = project_root(base)
        sources = root / "src" if (root / "src").is_dir() else root
        if relative_imports and base == path.parent:  # a namespace package, which has no `__init__.py`
            base = next((each for each in (sources, root) if each in base.parents), base.parent)
        parts = [*path.parent.relative_to(base).parts, path.stem.replace(".", "_")]
        module = ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)
        return cls(root, module, tuple(dict.fromkeys((base, sources, root))))
