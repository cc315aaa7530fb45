"""An error's cause and fix cross the wire apart, beside the whole message."""

import json
import pickle
from typing import get_args

import pytest

from skyd_protocol import errors, fixes

FIXES = [
    (fixes.advice("Give ", fixes.Setting("price", "IN,OUT"), "."), "Give --price IN,OUT."),
    (fixes.AddBudget("run/search", fixes.Limit.COST), "Add budget, such as --cost USD."),
    (fixes.EvolveAgain(), "Evolve it again."),
    (
        fixes.GiveCall("f(<db>)"),
        "Give --tests that call it, or a call with your own values for the <placeholders>: --call 'f(<db>)'",
    ),
    (fixes.GiveCall("f(1)", is_tried=True), "Give --tests that reach it, or a call that works, such as: --call 'f(1)'"),
    (fixes.GiveCall("f(...)", failed_call="f(...)"), "Put real arguments in it."),
    (fixes.MoveSetting("python", "/config.toml"), "Pass --python, or move it to /config.toml."),
    (fixes.SetKey("KEY"), "Set KEY to a valid key."),
    (fixes.TurnSandboxOff(), "Install bubblewrap, or pass --sandbox off."),
]


def test_the_table_has_every_kind_of_fix():
    assert {type(fix) for fix, _ in FIXES} == set(get_args(fixes.Fix))


@pytest.mark.parametrize(("fix", "words"), FIXES)
def test_a_fix_survives_the_wire_and_ends_the_message(fix, words):
    error = errors.Refused("It failed.", fix, headline="failed")
    sent = json.loads(json.dumps(error.to_wire()))
    assert sent["message"] == f"It failed. {words}"
    for copy in (errors.from_wire(sent), pickle.loads(pickle.dumps(error))):
        assert (type(copy), copy.explanation, str(copy)) == (errors.Refused, error.explanation, sent["message"])


def test_an_error_without_a_fix_has_no_data():
    assert errors.NotFound("No such search.").to_wire() == {"code": 1001, "message": "No such search."}


def test_a_fix_of_an_unknown_kind_leaves_the_whole_message():
    data = {"cause": "It failed.", "fix": {"kind": "reboot"}}
    error = errors.from_wire({"code": 1003, "message": "It failed. Reboot.", "data": data})
    assert (str(error), error.fix) == ("It failed. Reboot.", None)
