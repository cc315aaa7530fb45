"""Blanks the present time in text that a call wrote, since the two versions do not run at the same moment."""

import re
import time

_STAMP = re.compile(r"(?<![\d:])(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d):(\d\d):(\d\d)(?:[.,]\d+)?")
_DAY_SECONDS = 86_400
RECENT_SECONDS = 600


def without_now(text: str) -> str:
    return _STAMP.sub(_blanked, text) if ":" in text else text


def _blanked(stamp: re.Match[str]) -> str:
    """Its digits become noughts, so that a change of format still shows."""
    date, hours, minutes, seconds = stamp.groups()
    written = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
    for convert in (time.gmtime, time.localtime):
        now = convert()
        age = (3600 * now.tm_hour + 60 * now.tm_min + now.tm_sec - written) % _DAY_SECONDS
        if age < RECENT_SECONDS and date in (None, time.strftime("%Y-%m-%d", convert(time.time() - age))):
            return re.sub(r"\d", "0", stamp[0])
    return stamp[0]
