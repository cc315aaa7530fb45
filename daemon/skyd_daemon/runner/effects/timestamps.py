"""Blanks the real time in text that a call wrote, since the two versions do not run at the same moment.

It comes from `logging`, SQLite and other programs. The clock that the call itself reads is the same for both versions,
and is set to before this process began, so its times are kept.
"""

import re
import time

_RECENT_SECONDS = 600

_DAY_SECONDS = 86_400


def real_time() -> float:
    return time.clock_gettime(time.CLOCK_REALTIME)


_PROCESS_BEGAN = real_time()
# A time of day, perhaps with a date before it and a fraction after it: `2024-01-31 12:00:59.123`.
# `logging` writes its milliseconds after a comma. Digits that could be the next column of a CSV file are left alone.
_TIMESTAMP = re.compile(r"(?<![\d:])(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d):(\d\d):(\d\d)(?:\.\d+|,\d{3}(?=[ \t\]\"':|]))?")


def is_recent(age_seconds: float) -> bool:
    """Whether a moment so long ago counts as "now". A timestamp may have been rounded by a second."""
    return -1 < age_seconds < min(_RECENT_SECONDS, real_time() - _PROCESS_BEGAN + 1)


def without_now(text: str) -> str:
    """Turn the digits of each recent timestamp into zeros. Its punctuation stays, so a change of format still shows."""
    if ":" not in text:
        return text
    return _TIMESTAMP.sub(_blank_if_recent, text)


def _blank_if_recent(timestamp: re.Match[str]) -> str:
    date, hours, minutes, seconds = timestamp.groups()
    written = _seconds_since_midnight(int(hours), int(minutes), int(seconds))
    seconds = real_time()
    for in_time_zone in (time.gmtime, time.localtime):
        now = in_time_zone(seconds)
        age = (_seconds_since_midnight(now.tm_hour, now.tm_min, now.tm_sec) - written) % _DAY_SECONDS
        if not is_recent(age):
            continue
        if date is None or date == time.strftime("%Y-%m-%d", in_time_zone(seconds - age)):
            return re.sub(r"\d", "0", timestamp[0])
    return timestamp[0]


def _seconds_since_midnight(hours: int, minutes: int, seconds: int) -> int:
    return 3600 * hours + 60 * minutes + seconds
