"""Words an error's fix for an editor, whose user has settings and doctests where the command line has flags."""

from skyd_protocol.fixes import (
    AddBudget,
    Advice,
    Explanation,
    Fix,
    GiveCall,
    MoveSetting,
    SetKey,
    Setting,
    TurnSandboxOff,
)


def cause_first(explanation: Explanation) -> str:
    """Return the cause, and then the fix."""
    if not explanation.fix:
        return explanation.cause
    return f"{explanation.cause} {_words(explanation.fix)}"


def fix_first(explanation: Explanation) -> str:
    """Put the fix first if it makes sense without its cause, since an editor may show only a message's first line."""
    fix = explanation.fix
    if not fix or _refers_to_cause(fix):
        return cause_first(explanation)
    return f"{_words(fix)} {explanation.cause}"


def is_in_settings(fix: Fix | None) -> bool:
    """Return whether the fix is to change one of skyd's settings."""
    if isinstance(fix, Advice):
        return any(isinstance(part, Setting) and part.name != "call" for part in fix.parts)
    return isinstance(fix, MoveSetting | SetKey)


def _refers_to_cause(fix: Fix) -> bool:
    if isinstance(fix, Advice):
        return fix.refers_to_cause
    return isinstance(fix, GiveCall | MoveSetting)


def _words(fix: Fix) -> str:
    match fix:
        case Advice():
            return fix.worded(_name_setting)
        case AddBudget():
            return f"Evolve it again, or add budget with `skyd resume {fix.ref} {fix.as_flag()}`."
        case GiveCall(is_tried=False) if fix.failed_call != fix.sample:
            return f"Write a test that calls it, or give your own values in an example call or a doctest: {fix.sample}"
        case GiveCall() if fix.failed_call != fix.sample:
            ways = "Annotate its parameters, write a test, evolve it with an example call, or add a doctest"
            return f"{ways}, such as: >>> {fix.sample}"
        case MoveSetting():
            return f"Move it to {fix.config_file}."
        case SetKey():
            return f"Set {fix.variable} to a valid key where the editor is started, or correct the api-base setting."
        case TurnSandboxOff():
            return "Install bubblewrap, or set sandbox to off in skyd's config.toml."
    return str(fix)


def _name_setting(setting: Setting) -> str:
    if setting.name == "call":  # no setting holds a call, but a doctest does the same job
        return "doctest"
    return f"the {setting.name} setting"
