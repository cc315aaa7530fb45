"""Each client words an error's fix in its own terms, and leaves the cause as it is."""

import pytest

from skyd._text.fixes import worded_for_scripts
from skyd.lsp import fixes as editor
from skyd_protocol.errors import Refused
from skyd_protocol.fixes import (
    AddBudget,
    EvolveAgain,
    Explanation,
    GiveCall,
    Limit,
    MoveSetting,
    Setting,
    TurnSandboxOff,
    advice,
)

CAUSE = "On parse(['--time', '--call']) it fails."
ADD_MODEL = advice("Add ", Setting("model", "NAME"), ".")


@pytest.mark.parametrize(
    ("fix", "expected"),
    [
        (None, CAUSE),
        (GiveCall("f(<db>)"), "give your own values in an example call or a doctest: f(<db>)"),
        (GiveCall('f("--python")', is_tried=True), 'add a doctest, such as: >>> f("--python")'),
        (GiveCall("f(...)", failed_call="f(...)"), f"{CAUSE} Put real arguments in it."),
        (advice("Give a slow ", Setting("call"), "."), f"{CAUSE} Give a slow doctest."),
        (ADD_MODEL, f"{CAUSE} Add the model setting."),
        (AddBudget("run/f", Limit.COST), "add budget with `skyd resume run/f --cost USD`."),
    ],
)
def test_flags_become_what_one_does_in_an_editor(fix, expected):
    assert editor.cause_first(Explanation(CAUSE, fix)).endswith(expected)


@pytest.mark.parametrize(
    ("fix", "expected"),
    [
        (EvolveAgain(), f"Evolve it again. {CAUSE}"),
        (advice("Install it there.", refers_to_cause=True), f"{CAUSE} Install it there."),
        (MoveSetting("python", "/config.toml"), f"{CAUSE} Move it to /config.toml."),
    ],
)
def test_an_editor_leads_with_a_fix_that_stands_alone(fix, expected):
    assert editor.fix_first(Explanation(CAUSE, fix)) == expected


@pytest.mark.parametrize(
    ("fix", "words"),
    [
        (ADD_MODEL, "Add model=NAME."),
        (advice("Pass ", Setting("env", "TOKEN"), "."), 'Pass env=["TOKEN"].'),
        (TurnSandboxOff(), 'Install bubblewrap, or pass sandbox="off".'),
    ],
)
def test_flags_become_arguments_in_a_script(fix, words):
    with pytest.raises(Refused) as raised, worded_for_scripts():
        raise Refused(CAUSE, fix)
    assert str(raised.value) == f"{CAUSE} {words}"
