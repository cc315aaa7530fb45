"""Keeps the files that a worker has been sent, and lays a problem's files out from them."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from skyd_daemon.cluster.messages import Manifest


class FileStore:
    """Holds each file's content once, under its hash. Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def missing_hashes(self, manifest: Manifest) -> list[str]:
        return sorted({file.hash for file in manifest.files} - set(os.listdir(self._folder)))

    def add(self, contents: Mapping[str, bytes]) -> None:
        for digest, data in contents.items():
            partial = self._folder / f"{digest}.{id(contents)}"
            partial.write_bytes(data)
            partial.rename(self._folder / digest)

    def lay_out(self, manifest: Manifest, tree: Path) -> None:
        """Put each file at its old path under `tree`, so that relative paths between them still hold."""

        def in_tree(path: str) -> Path:
            return Path(f"{tree}{path}")

        tree.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in manifest.folders:
            in_tree(folder).mkdir(parents=True, exist_ok=True)
        for link, target in manifest.links.items():
            in_tree(link).parent.mkdir(parents=True, exist_ok=True)
            in_tree(link).symlink_to(in_tree(target))
        for file in manifest.files:
            copy = in_tree(file.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._folder / file.hash, copy)
            copy.chmod(0o700 if file.is_executable else 0o600)
        for root in map(in_tree, manifest.roots):
            if not root.is_file():  # `.git` marks a project's root, and as a hidden folder it has not travelled
                (root / ".git").mkdir(parents=True, exist_ok=True)
