from hypothesis import given
from hypothesis import strategies as st

from skyd_daemon.agents import replies
from skyd_daemon.errors import Unusable
from tests.support.properties import seeded

MARKS = ["```", "```python", "~~~", "<think>", "</think>", "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "x = 1"]
WORDS = st.text(st.characters(exclude_categories=["C"], exclude_characters="`~<>="), max_size=20)
LINES = st.lists(WORDS.map(lambda each: f"x = {each}".rstrip()), min_size=1, max_size=6, unique=True)


@seeded
@given(st.lists(st.sampled_from(MARKS) | st.text(max_size=5)), st.sampled_from(["", "\n"]), st.booleans())
def test_any_reply_gives_code_or_a_reason(pieces, between, cut_off):
    reply = between.join(pieces)
    try:
        found = replies.code_blocks(reply, "x = 1\n", cut_off)
    except Unusable as error:
        found = [str(error)]
    assert found
    assert "\n" not in replies.summary(reply)


@seeded
@given(LINES, WORDS, WORDS, st.sampled_from(["```", "````", "~~~"]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_fenced_code_comes_out_as_it_went_in(lines, before, after, fence, newline, thinks):
    code = "".join(f"{each}\n" for each in lines)
    reply = "<think>\n```\nx = 0\n```\n</think>\n" * thinks + f"{before}\n{fence}python\n{code}{fence}\n{after}"
    assert replies.code_blocks(reply.replace("\n", newline), "", False) == [code]


@seeded
@given(LINES, LINES, st.data())
def test_an_edit_replaces_its_lines_and_no_others(lines, new, data):
    start = data.draw(st.integers(0, len(lines) - 1))
    stop = data.draw(st.integers(start + 1, len(lines)))
    reply = "\n".join(["<<<<<<< SEARCH", *lines[start:stop], "=======", *new, ">>>>>>> REPLACE"])
    assert replies.code_blocks(reply, "\n".join(lines), False) == ["\n".join([*lines[:start], *new, *lines[stop:]])]
