"""Uses the detect-secrets library to tell whether a line holds a secret.

Only its detectors' `analyze_string` is called. Its full scans can send what they find to the issuer to verify it. They
also skip any line that is marked as allowed, although such a mark does not mean that a model may read the line.
"""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.filters import heuristic
from detect_secrets.plugins.basic_auth import BasicAuthDetector
from detect_secrets.plugins.high_entropy_strings import Base64HighEntropyString, HexHighEntropyString
from detect_secrets.plugins.ip_public import IPPublicDetector
from detect_secrets.plugins.keyword import REGEX_BY_FILETYPE, KeywordDetector
from detect_secrets.util.filetype import determine_file_type

_ALL_DETECTORS: dict[str, Any] = get_mapping_from_secret_type_to_class()
_GENERAL_DETECTORS = (
    Base64HighEntropyString,
    HexHighEntropyString,
    KeywordDetector,
    BasicAuthDetector,
    IPPublicDetector,
)
# Each of these knows the format of one issuer's keys, such as those of AWS or GitHub.
_FORMAT_DETECTORS = [detector() for detector in _ALL_DETECTORS.values() if detector not in _GENERAL_DETECTORS]
_ENTROPY_DETECTORS = (Base64HighEntropyString(), HexHighEntropyString())
_KEYWORD_DETECTOR = KeywordDetector()
_URL_DETECTOR = BasicAuthDetector()

# In most kinds of file the detectors look only between quotes, but a Dockerfile or a README has none.
_UNQUOTED_WORD = re.compile(r"[\w+/=-]{24,}", re.ASCII)
_UNQUOTED_PASSWORD = re.compile(r"(?i)(?:password|passwd|secret)(?:: *| *= *| +)([a-z]{3,}\d+)`?\s*$")
_SHORTEST_TOKEN = 16
_TOKEN_SIZED_WORD = re.compile(rf"[\w.+/=-]{{{_SHORTEST_TOKEN}}}")
# Only the start of a longer line is examined, since some of the library's patterns take quadratic time.
_LONGEST_LINE = 1000


def holds_secret(path: str, line: str) -> bool:
    """Return whether a line of the file at `path` has a known kind of key, a password or a random-looking string."""
    line = line[:_LONGEST_LINE]
    return _has_known_format(line) or _has_password(path, line) or _has_random_string(line)


def tokens_in(text: str) -> Iterator[str]:
    """Yield the keys in a text that have the format of a known issuer."""
    text = text[:_LONGEST_LINE]
    if not _TOKEN_SIZED_WORD.search(text):
        return
    for detector in _FORMAT_DETECTORS:
        # A detector may report only the first characters of a key.
        for beginning in detector.analyze_string(text):
            for token in re.findall(re.escape(beginning.strip()) + r"[\w.+/=-]*", text):
                if len(token) >= _SHORTEST_TOKEN and " " not in token:
                    yield token


def _has_known_format(line: str) -> bool:
    return any(any(detector.analyze_string(line)) for detector in _FORMAT_DETECTORS)


def _has_password(path: str, line: str) -> bool:
    patterns = REGEX_BY_FILETYPE.get(determine_file_type(PurePath(path).name))
    values = [
        *_KEYWORD_DETECTOR.analyze_string(line, patterns),
        *_URL_DETECTOR.analyze_string(line),
        *_UNQUOTED_PASSWORD.findall(line),
    ]
    return not all(map(_is_template_or_flag, values))


def _is_template_or_flag(value: str) -> bool:
    return heuristic.is_templated_secret(value) or value.lower() in ("true", "false", "null", "none")


def _has_random_string(line: str) -> bool:
    with_words_quoted = line
    for word in _UNQUOTED_WORD.findall(line):
        if re.search(r"\d", word) and re.search(r"[A-Za-z]", word):
            with_words_quoted += f' "{word}"'
    for detector in _ENTROPY_DETECTORS:
        for string in detector.analyze_string(with_words_quoted):
            has_high_entropy = detector.calculate_shannon_entropy(string) > detector.entropy_limit
            if has_high_entropy and not heuristic.is_sequential_string(string):
                return True
    return False
