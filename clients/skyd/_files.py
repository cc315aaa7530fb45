"""Reads users' files: a Python file as Python would, to write it back as it was saved, and any other as UTF-8."""

import io
import os
import re
import shutil
import tempfile
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skyd_protocol.errors import BadProblem, NotFound, Refused


@dataclass(frozen=True)
class SourceFile:
    """`text` keeps its line ends, and `encoding` says whether there was a byte-order mark."""

    path: Path
    text: str
    encoding: str
    data: bytes

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            data = path.read_bytes()
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            return cls(path, data.decode(encoding), encoding, data)
        except FileNotFoundError:
            raise NotFound(f"There is no file {path}. Check the path.") from None
        except OSError as error:
            raise NotFound(f"Cannot read {path}: {error.strerror}. Give a Python file that you can read.") from error
        except (SyntaxError, UnicodeError) as error:
            raise BadProblem(f"Python cannot decode {path} ({error}). Save it as UTF-8.") from error

    def encoded(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise Refused(
                f"The rewrite holds {error.object[error.start]!r}, which {self.encoding} lacks. "
                f"Save {self.path} as UTF-8."
            ) from error

    def replace(self, text: str) -> None:
        """Write atomically, through any symbolic link, keeping the mode and the owner."""
        data, real = self.encoded(text), self.path.resolve()
        try:
            with tempfile.TemporaryDirectory(dir=real.parent, prefix=".skyd-") as folder:
                new = Path(folder, real.name)
                with new.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                with suppress(PermissionError):
                    os.chown(new, real.stat().st_uid, real.stat().st_gid)
                shutil.copymode(real, new)
                if real.read_bytes() != self.data:
                    raise Refused(f"{self.path} changed just now, and was left as it is. Accept again.")
                new.replace(real)
        except OSError as error:
            raise Refused(f"Cannot write {self.path}: {error.strerror}. It is unchanged.") from error


def text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise NotFound(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise BadProblem(f"{path} is not UTF-8. Save it as UTF-8.") from error


def looks_like_a_path(text: str) -> bool:
    """Where a text or a file's name may be given, a misspelt name must not be taken for the text."""
    return bool(re.fullmatch(r"([~.]*/[^\n*]*/|[\w.~/-]*)[\w-]+\.[a-zA-Z]\w{0,4}", text))
