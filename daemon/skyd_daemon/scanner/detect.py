"""Asks detect-secrets whether a line holds a secret.

Only its detectors' `analyze_string` is called. Its scans can send what they find to the issuer to verify it, and they
pass over any line that is marked as allowed, which says nothing of whether a model may read it.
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

_KINDS: dict[str, Any] = get_mapping_from_secret_type_to_class()
_BY_ENTROPY = (Base64HighEntropyString(), HexHighEntropyString())
_BY_KEYWORD = KeywordDetector()
_IN_URLS = BasicAuthDetector()
_NOT_FORMATS = (Base64HighEntropyString, HexHighEntropyString, KeywordDetector, BasicAuthDetector, IPPublicDetector)
_BY_FORMAT = [kind() for kind in _KINDS.values() if kind not in _NOT_FORMATS]
_UNQUOTED = re.compile(r"[\w+/=-]{24,}", re.ASCII)
# Its own patterns want quotes in most kinds of file, and a Dockerfile or a README has none.
_UNQUOTED_PASSWORD = re.compile(r"(?i)(?:password|passwd|secret)(?:: *| *= *| +)([a-z]{3,}\d+)`?\s*$")
_SHORTEST_TOKEN = 16
_LONG_WORD = re.compile(rf"[\w.+/=-]{{{_SHORTEST_TOKEN}}}")
# Some of its patterns take quadratic time.
LONGEST_LINE = 1000


def holds_secret(path: str, line: str) -> bool:
    """Only the first `LONGEST_LINE` characters are looked at."""
    line = line[:LONGEST_LINE]
    if any(any(each.analyze_string(line)) for each in _BY_FORMAT):
        return True
    patterns = REGEX_BY_FILETYPE.get(determine_file_type(PurePath(path).name))
    named = [*_BY_KEYWORD.analyze_string(line, patterns), *_IN_URLS.analyze_string(line)]
    named += _UNQUOTED_PASSWORD.findall(line)
    return any(map(_is_literal, named)) or _holds_noise(line)


def tokens_in(value: str) -> Iterator[str]:
    """The keys in it whose format some issuer is known for. A detector may give only the first letters of one."""
    value = value[:LONGEST_LINE]
    if not _LONG_WORD.search(value):
        return
    for detector in _BY_FORMAT:
        for start in detector.analyze_string(value):
            tokens = re.findall(re.escape(start.strip()) + r"[\w.+/=-]*", value)
            yield from (each for each in tokens if len(each) >= _SHORTEST_TOKEN and " " not in each)


def _is_literal(value: str) -> bool:
    return not heuristic.is_templated_secret(value) and value.lower() not in ("true", "false", "null", "none")


def _holds_noise(line: str) -> bool:
    """The detectors look only between quotes, so long words of letters and digits are put in some."""
    words = [each for each in _UNQUOTED.findall(line) if re.search(r"\d", each) and re.search(r"[A-Za-z]", each)]
    quoted = " ".join([line, *(f'"{each}"' for each in words)])
    return any(
        detector.calculate_shannon_entropy(each) > detector.entropy_limit and not heuristic.is_sequential_string(each)
        for detector in _BY_ENTROPY
        for each in detector.analyze_string(quoted)
    )
