"""Reads users' files: a Python file as Python would, to write it back as it was saved, and any other as UTF-8."""

import codecs
import difflib
import io
import re
import tokenize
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
        except (SyntaxError, LookupError, UnicodeError) as error:
            raise BadProblem(f"Python cannot decode {path} ({error}). Save it as UTF-8.") from error

    def encoded(self, text: str) -> bytes:
        """The file's bytes after an edit.

        Only new lines are encoded. Some encodings, such as cp932, can write one character in two ways, so encoding the
        other lines again could change them.
        """
        mark, encoding = (codecs.BOM_UTF8, "utf-8") if self.encoding == "utf-8-sig" else (b"", self.encoding)
        saved = self.data.removeprefix(mark).splitlines(keepends=True)
        old, new = (io.StringIO(each, newline="").readlines() for each in (self.text, text))
        pieces = [mark]
        try:
            for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
                if change == "equal":
                    pieces += saved[old_start:old_end]
                else:
                    pieces.append("".join(new[new_start:new_end]).encode(encoding))
        except UnicodeEncodeError as error:
            raise Refused(
                f"The rewrite holds {error.object[error.start]!r}, which {self.encoding} lacks. "
                f"Save {self.path} as UTF-8."
            ) from error
        data = b"".join(pieces)
        if data.decode(self.encoding, errors="replace") != text:
            raise Refused(f"The rewrite would not read back the same from {self.encoding}. Save {self.path} as UTF-8.")
        return data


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
