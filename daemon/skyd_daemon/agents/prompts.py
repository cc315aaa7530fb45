"""Fills in the prompt templates: one for each kind of problem and operator, in `templates/`."""

import re
from functools import cache
from importlib import resources
from string import Template

from skyd_daemon.agents.base import Task

_LONGEST_CONTEXT = 6000


def render(task: Task) -> str:
    """A paragraph whose value is empty is left out, so that small models get short prompts."""
    brief = task.brief
    context = (
        brief.context
        if len(brief.context) <= _LONGEST_CONTEXT
        else f"{brief.context[:_LONGEST_CONTEXT]}\n# (cut short)"
    )
    values = {
        "name": brief.name,
        "context": _fenced(context, brief.language),
        "original": _fenced(task.original, brief.language),
        "source": _fenced(task.source, brief.language),
        "error": task.parent.error if task.parent else None,
        "last_failure": task.last_failure,
        "setback": task.setback,
    }
    paragraphs = _template(f"{brief.kind}_{task.action.operator}")
    return "\n\n".join(
        each.substitute(values) for each in paragraphs if all(values[name] for name in each.get_identifiers())
    )


@cache
def _template(name: str) -> list[Template]:
    text = (resources.files(__package__) / "templates" / f"{name}.txt").read_text("utf-8")
    return [Template(paragraph) for paragraph in text.strip().split("\n\n")]


def _fenced(code: str, language: str) -> str:
    """In a fence longer than any run of backticks in the code, which therefore cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}" if code.strip() else ""
