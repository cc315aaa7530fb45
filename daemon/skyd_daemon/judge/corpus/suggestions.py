"""Makes a refusal's advice fit its cause. A call is suggested only if the original has been seen to return on it."""

import re

from msgspec.structs import replace

from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus
from skyd_daemon.runner.wire import OWN_DATABASE
from skyd_protocol.fixes import Explanation, Fix, GiveCall, Setting, advice

_SECONDS_FOR_A_GUESS = 1
_SECONDS_FOR_ITS_ARGUMENTS = 10  # they may import pandas
_MOST_GUESSES_THAT_HANG = 3
_MISSING_VARIABLE = re.compile(r"KeyError: '(\w+)' \(at `.*\benviron\[")


async def with_fitting_advice(reason: Explanation | None, original: FunctionVersion) -> Explanation | None:
    """Return the reason why a function's inputs will not do, with a fix that works when it is followed."""
    if reason is None or reason.fix is None:
        return reason
    return replace(reason, fix=await _fitting_fix(reason.cause, reason.fix, original))


async def with_working_call(fix: GiveCall, original: FunctionVersion) -> GiveCall:
    """Put a call that works in the place of the one with placeholders, if one can be found."""
    call = await working_call(original)
    return replace(fix, sample=call, is_tried=True) if call else fix


async def working_call(original: FunctionVersion) -> str | None:
    """Return a made-up call on which the original returns something that can be compared."""
    hangs = 0
    for call in await original.guess_calls():
        examples = (await original.record([[call]], _SECONDS_FOR_ITS_ARGUMENTS, once=True)).items
        if not examples or not examples[0].recipe:
            continue
        (seen,) = await original.observe([CallRequest(examples[0].recipe, _SECONDS_FOR_A_GUESS)])
        if seen.status is CallStatus.RETURNED and not seen.opaque:
            return call
        hangs += seen.status in (CallStatus.TIMED_OUT, CallStatus.CRASHED)
        if hangs == _MOST_GUESSES_THAT_HANG:
            break
    return None


async def _fitting_fix(cause: str, fix: Fix, original: FunctionVersion) -> Fix:
    if OWN_DATABASE in cause:
        return advice("Only a test gets a database. Give ", Setting("tests"), " that call it.", refers_to_cause=True)
    if variable := _MISSING_VARIABLE.search(cause):
        words = "It gets only the variables that you name: pass this one with "
        return advice(words, Setting("env", variable[1]), ".", refers_to_cause=True)
    if not isinstance(fix, GiveCall):
        return fix
    fix = await with_working_call(fix, original)
    if not fix.is_tried and "<" not in fix.sample:  # it needs no argument, so it fails for another reason
        return advice("Give ", Setting("tests"), " that set up what it needs, and call it.", refers_to_cause=True)
    return fix
