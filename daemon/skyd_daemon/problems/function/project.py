"""Works out where a file stands in its project, so that it is imported as its own package would import it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

_ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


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
        marked = (each for each in (base, *base.parents) if any((each / name).exists() for name in _ROOT_MARKERS))
        root = next(marked, base)
        sources = root / "src" if (root / "src").is_dir() else root
        if relative_imports and base == path.parent:  # a namespace package, which has no `__init__.py`
            base = next((each for each in (sources, root) if each in base.parents), base.parent)
        parts = [*path.parent.relative_to(base).parts, path.stem.replace(".", "_")]
        module = ".".join(parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts)
        return cls(root, module, tuple(dict.fromkeys((base, sources, root))))


def changed_files(hashes: dict[str, str]) -> list[str]:
    """Those of the files that no longer have the SHA-256 recorded for them."""
    return [
        name
        for name, recorded in hashes.items()
        if not Path(name).is_file() or hashlib.sha256(Path(name).read_bytes()).hexdigest() != recorded
    ]
