import pytest

from tests.support.functions import FAST, SLOW, WRONG, wrong
from tests.support.model import Reply, fenced

pytestmark = pytest.mark.slow

DRAFT = {"operator": "draft"}


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


def source_of(rpc, ref, candidate="c001"):
    return rpc.call("source", ref=ref, candidateId=candidate)


def test_prose_and_an_empty_reply_are_failures_that_cost_no_evaluation(rpc, project, model):
    ref = project.start(model.says("I would use a set.", "", fenced(WRONG)), budget={"evaluations": 1})
    done = rpc.call("finish", ref=ref)
    endings = [(each["kind"], each["reason"]) for each in rpc.history(ref) if each["type"] == "attemptEnded"]
    assert endings == [
        ("no_solution", "The reply held no code."),
        ("no_solution", "The reply was empty."),
        ("evaluated", None),
    ]
    assert (done["candidates"], done["spend"]["evaluations"], done["spend"]["tokens"]) == (2, 1, 300)


def test_ten_unusable_replies_in_a_row_park_the_search(rpc, project, model):
    parked = rpc.call("finish", ref=project.start(model.says("No."), budget={"evaluations": 50}, parallel=3))
    assert (parked["state"], len(model.requests)) == ("parked", 10)
    assert "The reply held no code" in parked["reason"]


@pytest.mark.parametrize(
    ("old", "told"), [("    seen = {}", "is not in the code"), ("    total += 1", "matches 2 places")]
)
def test_a_failed_edit_is_told_to_the_model_and_nothing_is_evaluated(rpc, project, model, old, told):
    twice = SLOW.replace("    return", "    total = 0\n    total += 1\n    total += 1\n    return")
    ref = project.start(model.says(edit(old, "    pass")), project.problem(twice))
    assert [rpc.call("step", ref=ref)["kind"] for _ in range(2)] == ["no_solution"] * 2
    assert told in model.prompts[1]
    assert rpc.call("openSearch", ref=ref)["spend"]["evaluations"] == 0


def test_an_edit_applies_despite_trailing_spaces(rpc, project, model):
    ref = project.start(model.says(edit("    return kept   ", "    return kept[::-1]")))
    rpc.call("step", ref=ref)
    assert source_of(rpc, ref)["source"] == SLOW.replace("return kept", "return kept[::-1]")


def test_a_rewritten_neighbour_stays_byte_for_byte(rpc, project, model):
    neighbour = "def other( x ):  # odd\n    return x\n\n\n"
    ref = project.start(model.says(fenced("def other(x):\n    return 0\n\n" + FAST)), project.problem(neighbour + SLOW))
    rpc.call("step", ref=ref)
    assert rpc.call("acceptEdit", ref=ref, text=neighbour + SLOW)["text"] == neighbour + FAST


def test_one_method_is_taken_out_of_a_whole_module(rpc, project, model):
    module = """\
import math


class Bag:
    def __init__(self, items: list[int]):
        self.items = items

    def repeats(self):
        return [item for item in self.items if self.items.count(item) > 1]

    def size(self):
        return math.fabs(len(self.items))
"""
    body = "counts = Counter(self.items)\n        return [item for item in self.items if counts[item] > 1]"
    wanted = module.replace("return [item for item in self.items if self.items.count(item) > 1]", body)
    wanted = wanted.replace("import math\n", "import math\nfrom collections import Counter\n")
    ref = project.start(model.says(fenced(wanted)), project.problem(module, "Bag.repeats"))
    rpc.call("step", ref=ref)
    assert rpc.call("acceptEdit", ref=ref, text=module)["text"] == wanted


@pytest.mark.parametrize(
    "reply",
    [
        f"Here it is:\n{fenced(WRONG)}\nUse it so:\n" + fenced("print(unique([1, 1]))\n"),
        f"Before:\n{fenced(SLOW)}\nAfter:\n{fenced(WRONG)}",
        fenced(WRONG + "\nresult = unique([1, 1])\nprint(result)\n"),
        f"<think>{fenced(FAST)}</think>{fenced(WRONG)}",
        fenced(WRONG.replace("unique", "unique_fast")),
        fenced(WRONG.replace("items", "values")),
        fenced(WRONG).replace("\n", "\r\n"),
        WRONG,
    ],
    ids=["usage fence", "old code first", "usage within", "thinking", "renamed", "parameter renamed", "CRLF", "bare"],
)
def test_only_the_solution_is_taken(rpc, project, model, reply):
    ref = project.start(model.says(reply))
    rpc.call("step", ref=ref)
    assert source_of(rpc, ref)["source"] == WRONG


def test_a_repeat_but_for_comments_is_not_evaluated_again(rpc, project, model):
    commented = WRONG.replace("    return", "    # once more\n\n    return")
    ref = project.start(model.says(fenced(WRONG), fenced(commented), fenced(SLOW)))
    kinds = [rpc.call("run", ref=ref, action=DRAFT)["kind"] for _ in range(3)]
    assert kinds == ["evaluated", "duplicate", "unchanged"]
    assert rpc.call("openSearch", ref=ref)["spend"]["evaluations"] == 1


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply("```python\ndef unique(items):\n    return [", finish="length"), "cut off at the token limit"),
        (fenced("def unique(items):\n    return [\n"), "syntax error"),
        (fenced("def unique(items, extra):\n    return []\n"), "changes the signature"),
        (Reply(None), "empty"),
    ],
)
def test_an_unusable_reply_says_why(rpc, project, model, reply, reason):
    outcome = rpc.call("step", ref=project.start(model.says(reply)))
    assert outcome["kind"] == "no_solution"
    assert reason in outcome["reason"]


def test_the_prompt_holds_the_function_and_what_it_uses_and_no_more(rpc, project, model):
    project.write("shop/__init__.py", "")
    project.write("shop/keys.py", "def key(item):\n    return item % 7\n")
    text = "from .keys import key\n\nLIMIT = 50\nUNUSED = 1\n\n" + SLOW.replace(
        "if item", "if key(item) < LIMIT and item"
    )
    ref = project.start(model.says(fenced(wrong(1))), project.problem(text, file="shop/slow.py"))
    rpc.call("step", ref=ref)
    (prompt,) = model.prompts
    assert all(part in prompt for part in ("return item % 7", "LIMIT = 50", "kept.append(item)"))
    assert "UNUSED" not in prompt
    assert source_of(rpc, ref)["prompt"] == prompt
