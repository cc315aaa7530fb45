"""Blanks the current time in text that a call wrote, since the two versions do not run at the same moment."""

import re
import time

RECENT_SECONDS = 600
"""A time counts as "now" for this long."""

_DAY_SECONDS = 86_400
# A time of day, perhaps with a date before it and a fraction after it: `2024-01-31 12:00:59.123`.
_TIMESTAMP = re.compile(r"(?<![\d:])(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d):(\d\d):(\d\d)(?:[.,]\d+)?")


def without_now(text: str) -> str:
    """Turn the digits of each recent timestamp into zeros. Its punctuation stays, so a change of format still shows."""
    if ":" not in text:
        return text
    return _TIMESTAMP.sub(_blank_if_recent, text)


def _blank_if_recent(timestamp: re.Match[str]) -> str:
    date, hours, minutes, seconds = timestamp.groups()
    written = _seconds_since_midnight(int(hours), int(minutes), int(seconds))
    for in_time_zone in (time.gmtime, time.localtime):
        now = in_time_zone()
        age = (_seconds_since_midnight(now.tm_hour, now.tm_min, now.tm_sec) - written) % _DAY_SECONDS
        if age >= RECENT_SECONDS:
            continue
        if date is None or date == time.strftime("%Y-%m-%d", in_time_zone(time.time() - age)):
            return re.sub(r"\d", "0", timestamp[0])
    return timestamp[0]


def _seconds_since_midnight(hours: int, minutes: int, seconds: int) -> int:
    return 3600 * hours + 60 * minutes + seconds
