"""Reads a provider's error: what kind it is, its own words, and the remedy. Only the gateway imports this."""

import contextlib
import email.utils
import os
import re
import sys
import time
from collections.abc import Mapping

import litellm
import openai

from skyd_daemon.agents.gateway.routes import Route
from skyd_daemon.agents.gateway_api import REPLY_LIMITS, Complete, Failure, FailureKind
from skyd_protocol import secrets

_LONGEST_QUOTE = 300
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")
_JSON_MESSAGE = re.compile(r"""["'](?:message|error)["']: ?(["'])((?:\\.|(?!\1).)+)\1""", re.IGNORECASE)
_MISSING_PACKAGE = re.compile(r"pip install (?:-U )?[\"'`]?([\w.\[\]-]*[\w\]])|No module named '(\w+)")
_BAD_KEY = re.compile(r"api[_ -]?key", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|billing|\bcredits?\b|\bbalance\b", re.IGNORECASE)
_RATE_LIMIT = re.compile(r"rate limit|too many requests", re.IGNORECASE)
_NO_CREDENTIALS = re.compile(r"credentials|security token|token has expired|sso session", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"support|unknown|unrecognized|not permitted|not allowed|instead", re.IGNORECASE)
_OVER_WINDOW = re.compile(r"context (length|limit|size|window)", re.IGNORECASE)
_WAIT = re.compile(
    r"(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?(?:ms|h|m|s)[a-z]* ?)+)", re.IGNORECASE
)
_SECONDS = {"ms": 0.001, "milli": 0.001, "h": 3600, "m": 60, "s": 1}
_ROOM_IN_WINDOW = (
    re.compile(r"length is (?P<window>\d+) tokens.*?(?P<prompt>\d+) (in the messages|input tokens|of text input)"),
    re.compile(r"context limit: (?P<prompt>\d+) \+ \d+ > (?P<window>\d+)"),
)
_LONGEST_REPLY = re.compile(r"(?:at most|max_tokens: \d+ >) (\d+)(?: completion tokens|, which)")
_CLOUDS = {
    ("bedrock", "sagemaker"): "Renew your AWS credentials, as with `aws sso login`.",
    ("vertex_ai",): "Renew your Google credentials, as with `gcloud auth application-default login`.",
}


def timed_out(route: Route) -> Failure:
    cause = f"{route.endpoint} did not answer in time ({route.spec.timeout:g} s)."
    return Failure(FailureKind.PASSING, cause, "Give the model a longer timeout, or try later.", may_be_charged=True)


def of(error: openai.APIError | ImportError, route: Route, call: Complete, keys: Mapping[str, str]) -> Failure:
    """Servers echo `keys` in their errors."""
    text = " ".join(secrets.without_keys(str(getattr(error, "message", error)), keys, shortest=4).split())
    words, status = _own_words(text), getattr(error, "status_code", 500)
    has_answered = bool(getattr(error, "litellm_response_headers", None))
    if not has_answered and (missing := _MISSING_PACKAGE.search(text)):
        install = f"{sys.executable} -m pip install {missing[1] or missing[2]}"
        return Failure(
            FailureKind.SETUP, f"{route.provider} needs a package that skyd lacks: {words}.", f"Run `{install}`."
        )
    if isinstance(error, openai.APITimeoutError):
        return timed_out(route)
    if unauthorised := _unauthorised(status, words, route):
        return unauthorised
    if isinstance(error, openai.APIConnectionError) or "Connection error" in words:
        cause = f"{route.endpoint} cannot be reached ({words})."
        return Failure(FailureKind.PASSING, cause, "Check its address, and that it is running.")
    cause, wait = f"{route.endpoint} answered {status}: {words}.", _asked_wait(error, text)
    if isinstance(error, litellm.exceptions.UnsupportedParamsError):
        words = words.partition(". ")[0]  # the rest is advice on litellm's own settings
        cause = f"litellm will not send that: {words}."
    is_passing = wait is not None or _RATE_LIMIT.search(words)
    if status == 402 or (status in (400, 429) and _NO_CREDIT.search(text) and not is_passing):
        return Failure(FailureKind.SETUP, cause, "Add credit to the account, or use another key.")
    if status in (429, 503, 529) or (status >= 500 and "overloaded" in text.lower()):
        return Failure(FailureKind.BUSY, cause, "Resume later.", wait)
    if status in (408, 409) or status >= 500:
        return Failure(FailureKind.PASSING, cause, "Resume later.", wait)
    if status == 404:
        return Failure(FailureKind.SETUP, cause, "Check the model's name and the API base.")
    return _refused_request(error, cause, words, call)


def _own_words(text: str) -> str:
    """Without litellm's prefixes, and without the JSON around the message."""
    inner = _JSON_MESSAGE.search(text)
    words = re.sub(r"\\(.)", _unescaped, inner[2]) if inner else _LITELLM_PREFIX.sub("", text)
    return words[:_LONGEST_QUOTE].rstrip(". ")


def _unescaped(escape: re.Match[str]) -> str:
    return " " if escape[1] in "nt" else escape[0] if escape[1] == "u" else escape[1]


def _unauthorised(status: int, words: str, route: Route) -> Failure | None:
    renewal = next((remedy for names, remedy in _CLOUDS.items() if route.provider.startswith(names)), None)
    if renewal and _NO_CREDENTIALS.search(words):
        return Failure(FailureKind.SETUP, f"{route.endpoint} has no valid credentials: {words}.", renewal)
    if status == 403:
        remedy = f"Get access to {route.spec.name} for this account, or choose another model."
        return Failure(FailureKind.SETUP, f"{route.endpoint} answered 403: {words}.", remedy)
    # Gemini answers a bad key with 400, and litellm reports a missing one as 500.
    if status == 401 or (status in (400, 500) and _BAD_KEY.search(words)):
        problem = "refused the key in" if os.environ.get(route.key_variable) else "needs a key in"
        cause = f"{route.endpoint} {problem} {route.key_variable}: {words}."
        return Failure(FailureKind.SETUP, cause, f"Set {route.key_variable} to a valid key.")
    return None


def _refused_request(error: Exception, cause: str, words: str, call: Complete) -> Failure:
    if isinstance(error, litellm.exceptions.ContentPolicyViolationError):
        return Failure(FailureKind.DECLINED, cause)
    if longest := _LONGEST_REPLY.search(words):
        return Failure(FailureKind.BAD_REQUEST, cause, "Lower max_tokens.", longest_reply=int(longest[1]))
    is_too_long = isinstance(error, litellm.exceptions.ContextWindowExceededError) or _OVER_WINDOW.search(words)
    if is_too_long or getattr(error, "status_code", None) == 413:
        cause = f"The prompt is over the context window of {call.model.name}. {cause}"
        remedy = "Use a model with a larger one, or a shorter program."
        if room := next(filter(None, (each.search(words) for each in _ROOM_IN_WINDOW)), None):
            window = int(room["window"])
            return Failure(
                FailureKind.TOO_LONG, cause, remedy, longest_reply=window - int(room["prompt"]), window=window
            )
        return Failure(FailureKind.TOO_LONG, cause, remedy)
    if parameter := _named_parameter(words, call):
        return Failure(FailureKind.PARAMETER, cause, parameter=parameter)
    return Failure(FailureKind.BAD_REQUEST, cause, "Check the model's settings.")


def _named_parameter(words: str, call: Complete) -> str | None:
    """The first that the server names, of those that were sent. It may write `top_p` as `topP`."""
    places = {}
    for name in call.parameters:
        if name in REPLY_LIMITS:
            # A complaint about its size is no refusal of the parameter.
            found = re.search("|".join(REPLY_LIMITS), words) if _UNSUPPORTED.search(words) else None
        else:
            found = re.search(rf"\b{re.escape(name).replace('_', '[_ .]?')}\b", words, re.IGNORECASE)
        if found:
            places[name] = found.start()
    if places:
        return min(places, key=places.__getitem__)
    if "reasoning_effort" in call.parameters and re.search(r"reasoning|think|effort", words, re.IGNORECASE):
        return "reasoning_effort"  # litellm has sent it under the provider's own name
    return None


def _asked_wait(error: Exception, text: str) -> float | None:
    """In seconds. A header holds a number or a date, and a body a time such as `1m30s` or `20 seconds`."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            return max(0.0, unit * float(headers.get(name, "")))
    if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, round(email.utils.mktime_tz(date) - time.time()))
    if asked := _WAIT.search(text):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)", asked[1].lower())
        return sum(float(amount) * _SECONDS[unit] for amount, unit in parts)
    return None
