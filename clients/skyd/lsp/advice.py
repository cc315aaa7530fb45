"""The daemon names its fixes as flags of the command line. Here they become what one does in an editor."""

import re
import shlex

from skyd._requests.settings import Settings
from skyd_protocol.records import Summary
from skyd_protocol.states import StopReason

_SETTING = "|".join(Settings.__struct_encode_fields__)
_REWORDINGS = (
    (r"Add budget, such as (.+)\.$", r"Evolve it again, or add budget with `skyd resume REF \1`."),
    (r"^--call ", "The call "),
    (r"Give a (slow )?--call", r"Add a \1doctest"),
    (r"A --call can", "An example call can"),
    (r"with --call", "in a doctest"),
    (r"(?<= )--call\b", "example calls"),
    (r"Pass --[\w-]+, or move it", "Move it"),
    (r"(Set \w+ to a valid key)\.", r"\1 where the editor is started, or correct the api-base setting."),
    (r"pass --sandbox off", "set sandbox to off in skyd's config.toml"),
    (r"see --sandbox", "set sandbox in skyd's config.toml"),
    (rf"(^|(?<=\. ))--({_SETTING})\b", r"The \2 setting"),
    (rf"(?<!`skyd resume REF )(?<= )--({_SETTING})\b( NAME)?", r"the \1 setting"),
)
_SAMPLE_CALL = re.compile(r"Give --tests that reach it, or a call that works, such as: --call (.+)$")
_REMEDY = re.compile(
    r"(?<=[.?] )(Accept|Add|Annotate|Check|Choose|End|Evolve|Fix|Free|Get|Give|Install|Let|Lower|Move|Name|Open|Put"
    r"|Remove|Renew|Restore|Resume|Reword|Run|Save|Set|Split|Stop|Undo|Upgrade|Use|Wait)\b((?!\. [A-Z]).)*$"
)
# A lens may show nothing that a provider wrote, so these are told by skyd's own words around that.
_CAUSES = (
    ("refused the key in", "the key was refused"),
    ("needs a key in", "no key"),
    ("has no valid credentials", "no valid credentials"),
    ("cannot be reached", "the model cannot be reached"),
    ("did not answer in time", "the model timed out"),
    ("declined to answer", "the model declined"),
    (r"answered (429|503|529)", "the provider is overloaded"),
    (r"answered (\d{3})", r"the provider answered \1"),
    ("^The disk", "the disk is full"),
    ("^the daemon ended", "the daemon ended"),
    ("has changed since the search started", "a file that it imports has changed"),
)


def without_sample(message: str) -> tuple[str, str | None]:
    """A message less its advice to give a call, and the call that it suggests."""
    sample = _SAMPLE_CALL.search(message)
    return (message[: sample.start()].rstrip(), shlex.split(sample[1])[0]) if sample else (message, None)


def remedy_first(message: str) -> str:
    """An editor may show only the first line of a message."""
    remedy = _REMEDY.search(message)
    if not remedy or re.search(r"\b(it(?! again)|that|them)\b", remedy[0]):  # it would make no sense before its cause
        return message
    return f"{remedy[0].rstrip('.')}. {message[: remedy.start()].rstrip()}"


def short_cause(summary: Summary) -> str:
    """Why a search has parked, in a few words."""
    if summary.stop_reason is StopReason.COST_LIMIT:
        return "the cost cap is reached"
    if summary.stop_reason is StopReason.UNUSABLE_REPLIES:
        return "no usable replies"
    for pattern, cause in _CAUSES:
        if found := re.search(pattern, summary.reason):
            return found.expand(cause)
    return "click for the cause"


def for_editor(message: str) -> str:
    cause, sample = without_sample(message)
    if sample:
        fix = "Annotate its parameters, write a test, evolve it with an example call, or add a doctest, such as:"
        return f"{for_editor(cause)} {fix} >>> {sample}"
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message
