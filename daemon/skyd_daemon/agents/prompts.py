"""Fills in the prompt templates in `templates/`: several for a function, and one for any program."""

import json
import re
from functools import cache
from importlib import resources
from string import Template
from typing import Any

from skyd_daemon.agents.base import Task
from skyd_daemon.problems.base import Plea
from skyd_daemon.problems.program import blocks
from skyd_protocol.records import Candidate, Operator
from skyd_protocol.specs import SearchSpec

_LONGEST_CONTEXT = 6000
_LONGEST_ARTIFACT = 2000
_LONGEST_METRIC = 200
_MOST_BRANCHES = 8


def render(task: Task, spec: SearchSpec) -> str:
    language, form = task.info.language, task.brief.form
    values = {
        "name": task.info.name,
        "original": _fenced(task.original, language),
        "source": _fenced(task.source, language),
        "error": task.parent.error if task.parent else None,
        "others": "\n".join(f"{_result(e.candidate, task)}\n{_fenced(e.source, language)}" for e in task.inspirations),
        "last_failure": task.last_failure,
        "setback": task.setback,
        "steering": "\n".join(f"- {each}" for each in task.steering),
    }
    if form == "function":
        values["context"] = _fenced(_cut(task.brief.context, _LONGEST_CONTEXT), language)
        values["profile"] = task.brief.profile
        return _filled(f"function_{task.action.operator}", values)
    return _filled("program", values | _program_values(task, spec))


def render_plea(plea: Plea) -> str:
    values = {
        "name": plea.name,
        "source": _fenced(plea.source, "python"),
        "context": _fenced(_cut(plea.context, _LONGEST_CONTEXT), "python"),
        "unreached": "\n".join(f"- {each}" for each in plea.unreached[:_MOST_BRANCHES]),
        "setback": plea.setback,
        "call": re.sub(r"\((?!\)).*?\)(?=\.|$)", "(...)", plea.sample_call),
    }
    return _filled("function_inputs", values)


def _filled(template: str, values: dict[str, str | None]) -> str:
    """A paragraph with an empty value is left out, so that small models get short prompts."""
    wanted = (each for each in _template(template) if all(values[name] for name in each.get_identifiers()))
    return "\n\n".join(each.substitute(values).strip() for each in wanted)


def _program_values(task: Task, spec: SearchSpec) -> dict[str, str | None]:
    """The `if_` values are switches, which leave no text."""
    operator, parent, info = task.action.operator, task.parent, task.info
    as_edits = spec.edits and parent is not None
    switches = {
        **{each.value: operator == each for each in Operator},
        "scratch": not task.source,
        "seeded": task.source and not parent,
        "blocks": blocks.marked(task.source),
        "edits": as_edits,
        "whole": not as_edits,
        "tuning": task.tuning,
    }
    artifacts = (f"{name}:\n{_fenced(_cut(_text(each), _LONGEST_ARTIFACT))}" for name, each in task.artifacts.items())
    reference = task.lessons.reference if operator == Operator.DRAFT else None
    return {
        **{f"if_{name}": " " if on else None for name, on in switches.items()},
        "task": task.brief.context,
        "language": info.language,
        "metric": info.metric,
        "direction": "high" if info.higher_is_better else "low",
        "result": _result(parent, task) if parent else None,
        "params": json.dumps(parent.params) if parent and parent.params else None,
        "artifacts": "\n".join(artifacts),
        "recent": "\n".join(f"- {each.summary or each.operator}: {_outcome(each)}" for each in task.recent),
        "cards": "\n\n".join(task.lessons.cards),
        "reference": _fenced(reference or "", info.language),
    }


def _outcome(candidate: Candidate) -> str:
    if candidate.val_score is None:
        return f"failed. {_cut(' '.join((candidate.error or '').split()), 2 * _LONGEST_METRIC)}"
    return f"scored {candidate.val_score:.10g}"


def _result(candidate: Candidate, task: Task) -> str:
    metrics = {name: value for name, value in candidate.metrics.items() if name not in (task.info.metric, "score")}
    listing = ", ".join(f"{name} = {_cut(_text(value), _LONGEST_METRIC)}" for name, value in metrics.items())
    outcome = "failed" if candidate.val_score is None else _outcome(candidate)
    return f"{candidate.candidate_id} {outcome}" + (f" ({listing}):" if listing else ":")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else json.dumps(value)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} [cut short]"


@cache
def _template(name: str) -> list[Template]:
    text = (resources.files(__package__) / "templates" / f"{name}.txt").read_text("utf-8")
    return [Template(paragraph) for paragraph in text.strip().split("\n\n")]


def _fenced(code: str, language: str = "") -> str:
    """In a fence longer than any run of backticks in the code, which therefore cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}" if code.strip() else ""
