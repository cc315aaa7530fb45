"""Derives readable names for new variables from the code that they stand for."""

import libcst as cst

from skyd_daemon.agents.offline.worker.syntax import dotted_name

# Dropping the last letter of `class`, `status`, `classes` or `boxes` gives no singular.
_IRREGULAR_ENDINGS = ("ss", "us", "sses", "xes")


def noun_for(node: cst.CSTNode) -> str:
    """Return the word to name something after: `items` for `self._items`, and "" if the node is not a name."""
    last_name = (dotted_name(node) or "").rpartition(".")[2]
    return last_name.strip("_").lower().removesuffix("_list")


def singular(word: str) -> str:
    """Return the singular of a regular English plural, and any other word as it is."""
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    if word.endswith("s") and not word.endswith(_IRREGULAR_ENDINGS) and len(word) > 2:
        return word[:-1]
    return word
