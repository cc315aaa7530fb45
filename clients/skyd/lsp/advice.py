"""The daemon names its fixes as flags of the command line. Here they become what one does in an editor."""

import re
import shlex

from skyd._settings import Settings

_SETTING = "|".join(Settings.__struct_encode_fields__)
_REWORDINGS = (
    (r"Add budget, such as (.+)\.$", r"Evolve it again, or add budget with `skyd resume REF \1`."),
    (r"^--call ", "The call "),
    (r"Give a (slow )?--call", r"Add a \1doctest"),
    (r"A --call can", "An example call can"),
    (r"with --call", "in a doctest"),
    (r"(?<= )--call\b", "example calls"),
    (r"Pass --[\w-]+, or move it", "Move it"),
    (r"Set that variable\.", "Set that variable where the editor is started."),
    (r"pass --sandbox off", "set sandbox to off in skyd's config.toml"),
    (r"see --sandbox", "set sandbox in skyd's config.toml"),
    (rf"(^|(?<=\. ))--({_SETTING})\b", r"The \2 setting"),
    (rf"(?<!`skyd resume REF )(?<= )--({_SETTING})\b( NAME)?", r"the \1 setting"),
)
_SAMPLE_CALL = re.compile(r"Give --tests that reach it, or a call that works, such as: --call (.+)$")


def for_editor(message: str) -> str:
    if sample := _SAMPLE_CALL.search(message):
        fix = "Annotate its parameters, write a test, evolve it with an example call, or add a doctest, such as:"
        return f"{for_editor(message[: sample.start()])}{fix} >>> {shlex.split(sample[1])[0]}"
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message
