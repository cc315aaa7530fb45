"""Reads the user's files. A Python file is decoded as Python would decode it, and any other as UTF-8."""

import codecs
import difflib
import io
import re
import tokenize
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skyd_protocol.errors import BadProblem, NotFound, Refused

# A file's name with a suffix, in a relative path of plain characters or in any path that starts with /, ./ or ~/.
_PATH = re.compile(r"([~.]*/[^\n*]*/|[\w.~/-]*)[\w-]+\.[a-zA-Z]\w{0,4}")


@dataclass(frozen=True)
class SourceFile:
    """A Python file, with all that it takes to write it back as it was saved.

    `text` keeps the file's line ends. `encoding` is `utf-8-sig` if the file has a byte-order mark.
    """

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
        except (SyntaxError, LookupError, UnicodeError) as error:
            raise BadProblem(f"Python cannot decode {path} ({error}). Save it as UTF-8.") from error

    def encoded(self, text: str) -> bytes:
        """Return the bytes that the file would hold if its text were changed to `text`.

        Only new lines are encoded. Some encodings, such as cp932, can write one character in two ways, so encoding the
        other lines again could change them.
        """
        if self.encoding == "utf-8-sig":
            mark, encoding = codecs.BOM_UTF8, "utf-8"
        else:
            mark, encoding = b"", self.encoding
        saved_lines = self.data.removeprefix(mark).splitlines(keepends=True)
        old_lines, new_lines = _lines(self.text), _lines(text)
        changes = difflib.SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        pieces = [mark]
        try:
            for change, old_start, old_end, new_start, new_end in changes:
                if change == "equal":
                    pieces += saved_lines[old_start:old_end]
                else:
                    pieces.append("".join(new_lines[new_start:new_end]).encode(encoding))
        except UnicodeEncodeError as error:
            raise Refused(
                f"The rewrite holds {error.object[error.start]!r}, which {self.encoding} lacks. "
                f"Save {self.path} as UTF-8."
            ) from error
        data = b"".join(pieces)
        if data.decode(self.encoding, errors="replace") != text:
            raise Refused(f"The rewrite would not read back the same from {self.encoding}. Save {self.path} as UTF-8.")
        return data


def _lines(text: str) -> list[str]:
    """Split a text where `bytes.splitlines` would. `str.splitlines` also splits at form feeds and the like."""
    return io.StringIO(text, newline="").readlines()


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise NotFound(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise BadProblem(f"{path} is not UTF-8. Save it as UTF-8.") from error


def looks_like_a_path(text: str) -> bool:
    """Tell a path from content where either may be given, so that a misspelt path is not taken for the content."""
    return bool(_PATH.fullmatch(text))
