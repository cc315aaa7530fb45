"""An evaluator's result becomes the same JSON whether it is called in the runner or in the user's script."""

import json
from decimal import Decimal
from pathlib import PurePosixPath
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest

from skyd._requests import callables
from skyd_daemon.runner.program import evaluator

CASES = [
    ({"score": 1.5, "valid": True, "note": None}, {"score": 1.5, "valid": True, "note": None}),
    (MappingProxyType({"sizes": (1, 2)}), {"sizes": [1, 2]}),
    ({"log": b"ok \xff"}, {"log": "ok \ufffd"}),
    ({(1, 2): 3, 4: 5, None: 6}, {"(1, 2)": 3, "4": 5, "None": 6}),
    ({"score": np.float32(0.5), "rows": np.array([[1, 2]])}, {"score": 0.5, "rows": [[1, 2]]}),
    ({"score": Decimal("0.25"), "file": PurePosixPath("a/b")}, {"score": 0.25, "file": "a/b"}),
    (SimpleNamespace(metrics={"score": 1}), {"score": 1, "artifacts": {}}),
    (SimpleNamespace(metrics={"score": 1}, artifacts={"log": b"x"}), {"score": 1, "artifacts": {"log": "x"}}),
]


@pytest.mark.parametrize("plain", [callables.plain, evaluator.plain], ids=["client", "runner"])
@pytest.mark.parametrize(("result", "expected"), CASES)
def test_a_result_becomes_plain_json(plain, result, expected):
    assert json.dumps(plain(result)) == json.dumps(expected)
