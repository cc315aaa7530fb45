"""Fills in the prompt templates in `templates/`: for a function, for any program, and for advice."""

import dataclasses
import itertools
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from string import Template
from typing import Any

from msgspec.structs import replace

from skyd_daemon.agents import text_replies
from skyd_daemon.agents.base import Lessons, ShownCandidate, Task
from skyd_daemon.judge.corpus.build import GeneratorRequest
from skyd_daemon.problems.program import blocks
from skyd_protocol.records import Candidate, Operator, Stance, Topic
from skyd_protocol.specs import SearchSpec

_LONGEST_CONTEXT = 6000
_LONGEST_ARTIFACT = 2000
_LONGEST_ASIDE = 500
_LONGEST_METRIC = 200
_MOST_BRANCHES = 8


def render(task: Task, spec: SearchSpec) -> str:
    values = _values(task) | {f"if_{name}": " " if on else None for name, on in _switches(task, spec).items()}
    values["steps"] = str(spec.agentic.max_steps) if spec.agentic else None
    values["guidance"] = _filled("guidance", values)
    return _filled("advice" if task.action.topic else task.prompt_context.form, values)


def render_bare(task: Task, spec: SearchSpec) -> str:
    """With no more than the attempt needs: a combination keeps one other program, and a program its task."""
    prompt_context = dataclasses.replace(task.prompt_context, profile="", evaluator="")
    bare = dataclasses.replace(
        task,
        prompt_context=dataclasses.replace(prompt_context, context="")
        if prompt_context.form == "function"
        else prompt_context,
        inspirations=task.inspirations[: task.action.operator == Operator.ENSEMBLE],
        artifacts={},
        recalled=(),
        recent=(),
        lessons=Lessons(),
        last_failure=None,
    )
    return render(bare, replace(spec, agentic=None))


def file_name(task: Task) -> str:
    """Where a command finds the program."""
    return f"solution{task.info.suffix}"


def render_plea(request: GeneratorRequest) -> str:
    values = {
        "name": request.name,
        "source": _fenced(request.source, "python"),
        "context": _fenced(_cut(request.context, _LONGEST_CONTEXT), "python"),
        "unreached": "\n".join(f"- {each}" for each in request.unreached[:_MOST_BRANCHES]),
        "setback": request.setback,
        "call": re.sub(r"\((?!\)).*?\)(?=\.|$)", "(...)", request.sample_call),
    }
    return _filled("function_inputs", values)


def _filled(template: str, values: dict[str, str | None]) -> str:
    """A paragraph with an empty value is left out, so that small models get short prompts."""
    wanted = (each for each, names in _template(template) if all(map(values.__getitem__, names)))
    return "\n\n".join(each.substitute(values).strip() for each in wanted)


def _switches(task: Task, spec: SearchSpec) -> dict[str, object]:
    """They turn paragraphs on, and leave no text."""
    action, parent = task.action, task.parent
    as_edits = spec.edits and parent and task.prompt_context.form == "program" and action.stance is not Stance.COMBINE
    return {
        **{each.value: action.operator == each for each in Operator},
        **{each.value: action.topic is each for each in Topic},
        **{each.value: action.stance is each and not action.instruction for each in Stance},
        **{each: task.prompt_context.form == each for each in ("function", "program")},
        "writing": action.operator in (Operator.DRAFT, Operator.IMPROVE),
        "beside": action.operator != Operator.ENSEMBLE,
        "on_code": action.topic is not Topic.STRATEGY,
        "scratch": not task.source,
        "seeded": task.source and not parent,
        "blocks": blocks.marked(task.source),
        "prose": task.info.language.lower() in text_replies.LANGUAGES and not spec.command,
        "command": spec.command,
        "agentic": spec.agentic and spec.models,
        "edits": as_edits and not spec.command,
        "whole": not (as_edits or spec.command),
        "tuning": task.tuning and not spec.command,
    }


def _values(task: Task) -> dict[str, str | None]:
    parent, info, prompt_context, language = task.parent, task.info, task.prompt_context, task.info.language
    is_merge = task.action.stance is Stance.COMBINE
    others = (
        [_result(each.candidate, task), _fenced(each.text, language), _artifacts(each.artifacts, _LONGEST_ASIDE)]
        for each in task.inspirations
    )
    return {
        "name": info.name,
        "file": file_name(task),
        "task": prompt_context.context,
        "context": _fenced(_cut(prompt_context.context, _LONGEST_CONTEXT), language),
        "evaluator": _fenced(_cut(prompt_context.evaluator, _LONGEST_CONTEXT), "python"),
        "profile": prompt_context.profile,
        "language": language,
        "metric": info.metric,
        "direction": "high" if info.higher_is_better else "low",
        "original": _fenced(task.original, language),
        "source": _fenced(task.source, language),
        "result": _result(parent, task) if parent else None,
        "error": parent.error if parent else None,
        "params": json.dumps(parent.params) if parent and parent.params else None,
        "artifacts": _artifacts(task.artifacts, _LONGEST_ASIDE if is_merge else _LONGEST_ARTIFACT),
        "others": "\n".join(filter(None, itertools.chain(*others))),
        "recent": "\n".join(f"- {each.summary or each.operator}: {_outcome(each)}" for each in task.recent),
        "recalled": "\n".join(map(_recollection, task.recalled)),
        "cards": "\n\n".join(task.lessons.cards),
        "reference": _fenced(task.lessons.reference or "", language)
        if task.action.operator == Operator.DRAFT
        else None,
        "last_failure": task.last_failure,
        "setback": task.setback,
        "instruction": task.action.instruction,
        "steering": "\n".join(f"- {each}" for each in task.steering),
        "listings": "\n\n".join(f"{caption}\n{_fenced(code, 'python')}".strip() for caption, code in task.listings),
    }


def _artifacts(artifacts: Mapping[str, Any], longest: int) -> str:
    return "\n".join(f"{name}:\n{_fenced(_cut(_text(each), longest))}" for name, each in artifacts.items())


def _recollection(tried: ShownCandidate) -> str:
    candidate, parent = tried.candidate, tried.parent
    against = (
        f", where its parent {_outcome(parent)}"
        if parent and None not in (parent.val_score, candidate.val_score)
        else ""
    )
    told = f"- {candidate.summary or candidate.candidate_id}: {_outcome(candidate)}{against}"
    parts = told, _fenced(_cut(tried.text, _LONGEST_ASIDE), "diff"), _artifacts(tried.artifacts, _LONGEST_ASIDE)
    return "\n".join(filter(None, parts))


def _outcome(candidate: Candidate) -> str:
    if candidate.val_score is None:
        return f"failed. {_cut(' '.join((candidate.error or '').split()), 2 * _LONGEST_METRIC)}"
    return (
        f"ran at {candidate.val_score:.3g} times the original's speed"
        if candidate.judgement
        else f"scored {candidate.val_score:.10g}"
    )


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
def _template(name: str) -> list[tuple[Template, list[str]]]:
    """Its paragraphs, each with the names of its values."""
    text = (resources.files(__package__) / "templates" / f"{name}.txt").read_text("utf-8")
    return [(each, each.get_identifiers()) for each in map(Template, text.strip().split("\n\n"))]


def _fenced(code: str, language: str = "") -> str:
    """In a fence longer than any run of backticks in the code, which therefore cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}" if code.strip() else ""
