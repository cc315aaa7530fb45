"""Turns a provider's error into a `Failure`: its kind, the provider's own words, and what the user can do.

The phrases that are looked for in an error's text are in `error_texts.py`.
"""

import contextlib
import email.utils
import os
import re
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from http import HTTPStatus

import litellm
import msgspec
import openai

from skyd_daemon.agents.gateway.error_texts import Meaning, find
from skyd_daemon.agents.gateway.routes import Route
from skyd_daemon.agents.gateway_api import REPLY_LIMITS, Complete, Failure, FailureKind
from skyd_protocol import secrets
from skyd_protocol.fixes import SetKey, advice

_LONGEST_QUOTE = 300
_SHORTEST_MASKED_KEY = 4
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")
_JSON_MESSAGE = re.compile(r"""["'](?:message|error)["']: ?(["'])(?P<message>(?:\\.|(?!\1).)+)\1""", re.IGNORECASE)
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|h|m|s)")
_SECONDS_PER_UNIT = {"ms": 0.001, "milli": 0.001, "h": 3600, "m": 60, "s": 1}

_OVERLOADED_STATUS = 529  # Anthropic's own
_BUSY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE, _OVERLOADED_STATUS)

# Keyed by the prefixes of providers' names.
_CLOUD_LOGIN_REMEDIES = {
    ("bedrock", "sagemaker"): "Renew your AWS credentials, as with `aws sso login`.",
    ("vertex_ai",): "Renew your Google credentials, as with `gcloud auth application-default login`.",
}


@dataclass(frozen=True)
class _ErrorReport:
    """The parts of an error from litellm that decide its kind."""

    exception: Exception
    status: int
    headers: Mapping[str, str]
    """Empty if no server answered."""
    full_text: str
    """The whole message on one line, with keys masked."""
    quote: str
    """The provider's own words within the message, short enough to show to the user."""


def timed_out(route: Route) -> Failure:
    """Return the failure of a call that took longer than the model's timeout."""
    cause = f"{route.endpoint} did not answer in time ({route.spec.timeout:g} s)."
    fix = advice("Give the model a longer timeout, or try later.")
    return Failure(FailureKind.TRANSIENT, cause, fix, may_be_charged=True, headline="the model timed out")


def classify(
    exception: openai.APIError | ImportError, route: Route, request: Complete, keys: Mapping[str, str]
) -> Failure:
    """Return the failure that an exception stands for. The `keys` are masked in it, since servers echo them."""
    error = _read_error(exception, keys)
    if failure := _missing_package(error, route):
        return failure
    if isinstance(exception, openai.APITimeoutError):
        return timed_out(route)
    if failure := _unauthorised(error, route):
        return failure
    if isinstance(exception, openai.APIConnectionError) or find(Meaning.UNREACHABLE, error.quote):
        cause = f"{route.endpoint} cannot be reached ({error.quote})."
        fix = advice("Check its address, and that it is running.", refers_to_cause=True)
        return Failure(FailureKind.TRANSIENT, cause, fix, headline="the model cannot be reached")

    if isinstance(exception, litellm.exceptions.UnsupportedParamsError):
        # After its first sentence comes advice on litellm's own settings, which the user cannot follow.
        error = replace(error, quote=error.quote.partition(". ")[0])
        cause = f"litellm will not send that: {error.quote}."
        return _service_failure(error, cause) or _refused_request(error, cause, request)

    cause = f"{route.endpoint} answered {error.status}: {error.quote}."
    failure = _service_failure(error, cause) or _refused_request(error, cause, request)
    if failure.kind is FailureKind.BUSY:
        return msgspec.structs.replace(failure, headline="the provider is overloaded")
    return msgspec.structs.replace(failure, headline=f"the provider answered {error.status}")


def _read_error(exception: Exception, keys: Mapping[str, str]) -> _ErrorReport:
    message = str(getattr(exception, "message", exception))
    full_text = " ".join(secrets.without_keys(message, keys, shortest=_SHORTEST_MASKED_KEY).split())
    return _ErrorReport(
        exception,
        status=getattr(exception, "status_code", 500),
        headers=getattr(exception, "litellm_response_headers", None) or {},
        full_text=full_text,
        quote=_own_words(full_text)[:_LONGEST_QUOTE].rstrip(". "),
    )


def _own_words(text: str) -> str:
    """Return the provider's message, without the JSON around it or litellm's prefixes."""
    if found := _JSON_MESSAGE.search(text):
        return re.sub(r"\\(.)", _unescape, found["message"])
    return _LITELLM_PREFIX.sub("", text)


def _unescape(escape: re.Match[str]) -> str:
    character = escape[1]
    if character in "nt":
        return " "
    if character == "u":
        return escape[0]
    return character


def _missing_package(error: _ErrorReport, route: Route) -> Failure | None:
    if error.headers:  # a server answered, so any package that it speaks of is missing there, not here
        return None
    missing = find(Meaning.MISSING_PACKAGE, error.full_text)
    if not missing:
        return None
    cause = f"{route.provider} needs a package that skyd lacks: {error.quote}."
    command = f"{sys.executable} -m pip install {missing['package'] or missing['module']}"
    return Failure(FailureKind.SETUP, cause, advice(f"Run `{command}`."))


def _unauthorised(error: _ErrorReport, route: Route) -> Failure | None:
    for providers, remedy in _CLOUD_LOGIN_REMEDIES.items():
        if route.provider.startswith(providers) and find(Meaning.BAD_CLOUD_CREDENTIALS, error.quote):
            cause = f"{route.endpoint} has no valid credentials: {error.quote}."
            return Failure(FailureKind.SETUP, cause, advice(remedy), headline="no valid credentials")
    if error.status == HTTPStatus.FORBIDDEN:
        cause = f"{route.endpoint} answered 403: {error.quote}."
        fix = advice(f"Get access to {route.spec.name} for this account, or choose another model.")
        return Failure(FailureKind.SETUP, cause, fix, headline="the provider answered 403")
    # Gemini answers a bad key with 400, and litellm reports a missing one as 500.
    may_be_about_key = error.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.INTERNAL_SERVER_ERROR)
    if error.status == HTTPStatus.UNAUTHORIZED or (may_be_about_key and find(Meaning.BAD_KEY, error.quote)):
        if os.environ.get(route.key_variable):
            problem, headline = "refused the key in", "the key was refused"
        else:
            problem, headline = "needs a key in", "no key"
        cause = f"{route.endpoint} {problem} {route.key_variable}: {error.quote}."
        return Failure(FailureKind.SETUP, cause, SetKey(route.key_variable), headline=headline)
    return None


def _service_failure(error: _ErrorReport, cause: str) -> Failure | None:
    """Return the failure if it lies with the account or the server, rather than with what the request holds."""
    wait = _requested_wait(error)
    is_server_error = error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    if _is_out_of_credit(error, wait):
        return Failure(FailureKind.SETUP, cause, advice("Add credit to the account, or use another key."))
    if error.status in _BUSY_STATUSES or (is_server_error and find(Meaning.OVERLOADED, error.full_text)):
        return Failure(FailureKind.BUSY, cause, advice("Resume later."), wait)
    if is_server_error or error.status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT):
        return Failure(FailureKind.TRANSIENT, cause, advice("Resume later."), wait)
    if error.status == HTTPStatus.NOT_FOUND:
        return Failure(FailureKind.SETUP, cause, advice("Check the model's name and the API base."))
    return None


def _is_out_of_credit(error: _ErrorReport, wait: float | None) -> bool:
    if error.status == HTTPStatus.PAYMENT_REQUIRED:
        return True
    if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.TOO_MANY_REQUESTS):
        return False
    # The message for a rate limit may speak of billing too, but waiting will cure it.
    if wait is not None or find(Meaning.RATE_LIMIT, error.quote):
        return False
    return bool(find(Meaning.NO_CREDIT, error.full_text))


def _refused_request(error: _ErrorReport, cause: str, request: Complete) -> Failure:
    """Return the failure of a request that the server will not take as it stands."""
    if isinstance(error.exception, litellm.exceptions.ContentPolicyViolationError):
        return Failure(FailureKind.DECLINED, cause)
    if limit := find(Meaning.REPLY_LIMIT_TOO_HIGH, error.quote):
        return Failure(FailureKind.BAD_REQUEST, cause, advice("Lower max_tokens."), longest_reply=int(limit["longest"]))
    if (
        isinstance(error.exception, litellm.exceptions.ContextWindowExceededError)
        or error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        or find(Meaning.OVER_CONTEXT_WINDOW, error.quote)
    ):
        return _too_long(error, f"The prompt is over the context window of {request.model.name}. {cause}")
    if parameter := _refused_parameter(error.quote, request):
        return Failure(FailureKind.PARAMETER, cause, parameter=parameter)
    return Failure(FailureKind.BAD_REQUEST, cause, advice("Check the model's settings."))


def _too_long(error: _ErrorReport, cause: str) -> Failure:
    fix = advice("Use a model with a larger one, or a shorter program.", refers_to_cause=True)
    sizes = find(Meaning.CONTEXT_WINDOW_SIZES, error.quote)
    if not sizes:
        return Failure(FailureKind.TOO_LONG, cause, fix)
    window = int(sizes["window"])
    return Failure(FailureKind.TOO_LONG, cause, fix, longest_reply=window - int(sizes["prompt"]), window=window)


def _refused_parameter(quote: str, request: Complete) -> str | None:
    """Return the first parameter that the server names, of those that were sent."""
    positions = {}
    for name in request.parameters:
        if mention := _find_mention(name, quote):
            positions[name] = mention.start()
    if positions:
        return min(positions, key=lambda name: positions[name])
    if "reasoning_effort" in request.parameters and find(Meaning.ABOUT_REASONING, quote):
        return "reasoning_effort"
    return None


def _find_mention(parameter: str, quote: str) -> re.Match[str] | None:
    if parameter not in REPLY_LIMITS:
        any_spelling = re.escape(parameter).replace("_", "[_ .]?")  # a server may write `top_p` as `topP`
        return re.search(rf"\b{any_spelling}\b", quote, re.IGNORECASE)
    # A complaint about the size of the limit is no refusal of the parameter.
    if not find(Meaning.UNSUPPORTED_PARAMETER, quote):
        return None
    return re.search("|".join(REPLY_LIMITS), quote)


def _requested_wait(error: _ErrorReport) -> float | None:
    """Return the seconds that the server asks us to wait. A header holds a number or a date, and a body a duration."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(ValueError):
            return max(0.0, unit * float(error.headers.get(header, "")))
    if date := email.utils.parsedate_tz(error.headers.get("retry-after", "")):
        return max(0.0, round(email.utils.mktime_tz(date) - time.time()))
    if asked := find(Meaning.RETRY_AFTER, error.full_text):
        parts = _DURATION_PART.findall(asked["duration"].lower())
        return sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in parts)
    return None
