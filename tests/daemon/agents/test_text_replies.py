import pytest

from skyd_daemon.agents import replies
from skyd_daemon.errors import Unusable
from tests.support.programs import evaluator_problem

SEED = "Label the ticket: {ticket}\n"
WITH_JSON = 'Read {ticket}, and answer like so:\n```json\n{"label": "bug"}\n```\nNothing else.\n'
WITH_BARE_FENCE = "Answer like so:\n```\nbug\n```\nThe ticket: {ticket}\n"
PROMPTS = ["Sort this: {ticket}\n", "Sort {ticket}\n\n## Answer\nOne word.\n", WITH_JSON, WITH_BARE_FENCE]


@pytest.mark.parametrize("prompt", PROMPTS)
@pytest.mark.parametrize(
    "form",
    [
        "PROMPT",
        "<think>\n```\nno\n```\n</think>\nPROMPT",
        "Added a format.\n```text\nPROMPT```",
        "Here it is:\n\n````\nPROMPT````\n",
        "```markdown\nPROMPT```\nThis should do better.",
    ],
)
def test_a_text_is_taken_whole(prompt, form):
    assert replies.code_blocks(form.replace("PROMPT", prompt), SEED, False, "text") == [prompt]


def test_a_text_that_was_cut_off_is_not_scored_up_to_an_inner_fence():
    with pytest.raises(Unusable, match="cut off"):
        replies.code_blocks(f"```text\n{WITH_JSON}", SEED, True, "text")


def test_a_search_in_text_scores_the_whole_reply(rpc, tmp_path, model):
    evaluator = "def evaluate(path):\n    return {'combined_score': len(open(path).read())}\n"
    problem = evaluator_problem(tmp_path, evaluator, SEED, suffix=".txt")
    ref = rpc.call("start", problem=problem, budget={"iterations": 1}, models=[model.says(WITH_JSON).spec()])["ref"]
    assert rpc.call("finish", ref=ref)["best"]["valScore"] == len(WITH_JSON)


@pytest.mark.parametrize(
    "draft",
    [
        "Let me try:\n```python\nX = -5\n```\nNo.\n</think>\n\n",
        "```python\nX = -5\n</think>\n",
        "Use `1`</think>",
        "```python\nX = -5\n```</think>\n",
    ],
)
def test_a_draft_before_a_lone_closing_tag_is_thinking(draft):
    assert replies.code_blocks(f"{draft}```python\nX = 2\n```", "", False) == ["X = 2\n"]


def test_a_closing_tag_in_the_code_is_code():
    code = 'X = text.split("</think>")  # after </think> comes the answer\n'
    assert replies.code_blocks(f"```python\n{code}```", "", False) == [code]


@pytest.mark.parametrize(
    "prompt",
    [
        "Solve the problem, and answer in this format:\n```\nAnswer: 42\n```\n",
        "You are careful. Example:\n```text\nQ: 1+1\nA: 2\n```\nNow think.\n## Rules\nBe brief.\n",
        "Solve it. Close your thoughts with </think> before you answer.\n",
    ],
)
def test_a_text_without_placeholders_keeps_its_examples(prompt):
    assert replies.code_blocks(prompt, "Solve the problem.\n", False, "text") == [prompt]
