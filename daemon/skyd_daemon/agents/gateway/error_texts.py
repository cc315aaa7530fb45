"""The table of phrases by which providers' error messages are recognised.

Providers share no error codes, and one status can mean several things, so the text has to be read. Every such pattern
is in this table. To recognise a new wording, add a row. `failures.py` decides what follows from each meaning.

A message may quote the prompt, so some meanings count only with certain statuses. If the new wording comes with another
status, also change the function in `failures.py` that is named below. `classify` there gives the order of the checks.
"""

import re
from enum import Enum, auto


class Meaning(Enum):
    """What a phrase in an error message says. Some meanings come with named groups, which their rows must capture."""

    MISSING_PACKAGE = auto()
    """Captures `package` or `module`."""
    UNREACHABLE = auto()
    BAD_KEY = auto()
    """Counts with status 400 or 500. See `_unauthorised`."""
    BAD_CLOUD_CREDENTIALS = auto()
    NO_CREDIT = auto()
    """Counts with status 400 or 429. See `_is_out_of_credit`."""
    RATE_LIMIT = auto()
    """Only keeps a message from counting as `NO_CREDIT`."""
    OVERLOADED = auto()
    """Counts with a status of 500 or more. See `_service_failure`."""
    RETRY_AFTER = auto()
    """Captures `duration`, such as `1m30s` or `20 seconds`."""
    REPLY_LIMIT_TOO_HIGH = auto()
    """Captures `longest`, the highest limit that the model takes."""
    OVER_CONTEXT_WINDOW = auto()
    CONTEXT_WINDOW_SIZES = auto()
    """Captures `window` and `prompt`, both in tokens."""
    UNSUPPORTED_PARAMETER = auto()
    ABOUT_REASONING = auto()


_TABLE: list[tuple[Meaning, str]] = [
    # litellm or Python, when a provider's own SDK is not installed: "Run 'pip install boto3'".
    (
        Meaning.MISSING_PACKAGE,
        r"pip install (?:-U )?[\"'`]?(?P<package>[\w.\[\]-]*[\w\]])|No module named '(?P<module>\w+)",
    ),
    # The OpenAI client, when litellm has wrapped its error in another class.
    (Meaning.UNREACHABLE, r"Connection error"),
    # Gemini: "API key not valid". litellm names the variable, as in OPENAI_API_KEY, when there is no key.
    (Meaning.BAD_KEY, r"(?i)api[_ -]?key"),
    # The SDKs of AWS and Google, when they find no credentials.
    (Meaning.BAD_CLOUD_CREDENTIALS, r"(?i)credentials"),
    # AWS: "The security token included in the request is expired", and its wordings for an expired SSO login.
    (Meaning.BAD_CLOUD_CREDENTIALS, r"(?i)security token|token has expired|sso session"),
    # OpenAI: "You exceeded your current quota, please check your plan and billing details".
    (Meaning.NO_CREDIT, r"(?i)insufficient_quota|billing"),
    # Anthropic: "Your credit balance is too low".
    (Meaning.NO_CREDIT, r"(?i)\bcredits?\b|\bbalance\b"),
    # A rate limit whose message may also speak of credit: "Rate limit exceeded. Add credits to raise your limit".
    (Meaning.RATE_LIMIT, r"(?i)rate limit|too many requests"),
    # Anthropic: "Overloaded", whose status of 529 may reach us as another.
    (Meaning.OVERLOADED, r"(?i)overloaded"),
    # Gemini: a `retryDelay` field, or "Please retry in 0.04s". OpenAI: "Please try again in 20ms".
    (
        Meaning.RETRY_AFTER,
        r"(?i)(?:retryDelay\W+|(?:try again|retry) (?:in|after) )(?P<duration>(?:[\d.]+ ?(?:ms|h|m|s)[a-z]* ?)+)",
    ),
    # OpenAI: "supports at most 16384 completion tokens". Anthropic: "max_tokens: 99000 > 64000, which is the maximum".
    (Meaning.REPLY_LIMIT_TOO_HIGH, r"(?:at most|max_tokens: \d+ >) (?P<longest>\d+)(?: completion tokens|, which)"),
    # Servers whose overflow litellm does not recognise by itself.
    (Meaning.OVER_CONTEXT_WINDOW, r"(?i)context (length|limit|size|window)"),
    # OpenAI-style servers: "context length is 4096 tokens. However, you requested 5000 tokens (900 in the messages".
    (
        Meaning.CONTEXT_WINDOW_SIZES,
        r"length is (?P<window>\d+) tokens.*?(?P<prompt>\d+) (in the messages|input tokens|of text input)",
    ),
    # Anthropic: "input length and max_tokens exceed context limit: 190000 + 20000 > 200000".
    (Meaning.CONTEXT_WINDOW_SIZES, r"context limit: (?P<prompt>\d+) \+ \d+ > (?P<window>\d+)"),
    # OpenAI: "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead".
    (Meaning.UNSUPPORTED_PARAMETER, r"(?i)support|instead"),
    # Servers that check a request against a schema: "Unrecognized request argument", "Extra inputs are not permitted".
    (Meaning.UNSUPPORTED_PARAMETER, r"(?i)unknown|unrecognized|not permitted|not allowed"),
    # Any provider's own name for `reasoning_effort`, into which litellm translates it.
    (Meaning.ABOUT_REASONING, r"(?i)reasoning|think|effort"),
]


def find(meaning: Meaning, text: str) -> re.Match[str] | None:
    """Return the match of the first row with this meaning that occurs in the text."""
    for row_meaning, pattern in _TABLE:
        if row_meaning is meaning and (match := re.search(pattern, text)):
            return match
    return None
