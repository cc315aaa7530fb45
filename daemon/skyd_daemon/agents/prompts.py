"""Builds the prompt for a task. `briefing.py` writes the part about a function that all attempts share."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec.structs import replace

from skyd_daemon.agents import briefing, custom_prompts, text_replies
from skyd_daemon.agents.base import Lessons, ShownCandidate, Task
from skyd_daemon.agents.templating import Values, fence, fill, join_lines, shorten, switch
from skyd_daemon.judge.corpus.build import GeneratorRequest
from skyd_daemon.problems.base import Form
from skyd_daemon.problems.program import blocks
from skyd_protocol import rewrites
from skyd_protocol.records import Candidate, Operator, Stance, Topic, is_picture
from skyd_protocol.specs import SearchSpec

# In characters.
_LONGEST_EXCERPT = 500
_LONGEST_ERROR = 400
_LONGEST_METRIC = 200

_MOST_UNREACHED_BRANCHES = 8
_CALL_ARGUMENTS = re.compile(r"\((?!\)).*?\)(?=\.|$)")
_RECENT_PROGRAMS = 3


class _Delivery(StrEnum):
    """How an agent hands over its code. Each value is the switch of the paragraph that asks for it."""

    WHOLE = "whole"
    """All of the code, in a code block."""
    EDITS = "edits"
    """SEARCH/REPLACE edits of the parent."""
    FILE = "command"
    """In a file, which an agent's command edits."""


@dataclass(frozen=True)
class _ReplyForm:
    """One form that a reply can be asked to take."""

    problem: Form
    delivery: _Delivery
    template: str
    may_be_prose: bool = False
    """Whether a program that is prose is asked for in a long fence, which can hold fences of its own."""
    may_declare_parameters: bool = False


_REPLY_FORMS = (
    _ReplyForm(Form.FUNCTION, _Delivery.WHOLE, "function"),
    _ReplyForm(Form.FUNCTION, _Delivery.FILE, "function_briefed"),
    _ReplyForm(Form.PROGRAM, _Delivery.WHOLE, "program", may_be_prose=True, may_declare_parameters=True),
    _ReplyForm(Form.PROGRAM, _Delivery.EDITS, "program", may_be_prose=True, may_declare_parameters=True),
    _ReplyForm(Form.PROGRAM, _Delivery.FILE, "program"),
)


class Prompt(NamedTuple):
    text: str
    shared: int = 0
    """The length of the start that it has in common with the search's other prompts, if that is worth caching."""


def render(task: Task, spec: SearchSpec, room: int) -> Prompt:
    """Return the prompt for a task: a request for code, or for advice if the action has a topic.

    `room` is the number of tokens that the code around a function, or an evaluator, may take.
    """
    reply_form = _reply_form(task, spec)
    values = _values(task, spec, room) | briefing.values(task, room)
    for name, is_on in _switches(task, spec, reply_form).items():
        values[f"if_{name}"] = switch(is_on)
    values["guidance"] = fill("guidance", values)
    if task.action.topic:
        return Prompt(fill("advice", values))
    if task.prompt_context.briefing and room > briefing.SMALL_ROOM:
        shared = fill("briefing", values)
        return Prompt(f"{shared}\n\n{fill('function_briefed', values)}", len(shared))
    style = spec.prompt_style
    own = {_Delivery.EDITS: style.for_edits, _Delivery.WHOLE: style.for_whole}.get(reply_form.delivery)
    if own and reply_form.problem is Form.PROGRAM:
        parts = [custom_prompts.fill(own, _custom_values(task, spec, values)).rstrip(), fill("after_custom", values)]
        return Prompt("\n\n".join(filter(None, parts)))
    return Prompt(fill(reply_form.template, values))


def render_bare(task: Task, spec: SearchSpec) -> Prompt:
    """Return the prompt with only what the attempt cannot do without, for a model with a small context window."""
    is_ensemble = task.action.operator == Operator.ENSEMBLE
    bare_task = dataclasses.replace(
        task,
        prompt_context=dataclasses.replace(task.prompt_context, briefing=None, profile="", evaluator="", editable=()),
        inspirations=task.inspirations[:1] if is_ensemble else (),
        artifacts={},
        recalled=(),
        recent=(),
        lessons=Lessons(),
        last_failure=None,
    )
    return render(bare_task, replace(spec, agentic=None), room=0)


def render_generator_request(request: GeneratorRequest, room: int) -> str:
    """Return the prompt that asks for a generator of a function's test inputs."""
    values = {
        "name": request.name,
        "source": fence(request.source, "python"),
        "context": fence(briefing.leading_definitions(request.context, room), "python"),
        "unreached": "\n".join(f"- {branch}" for branch in request.unreached[:_MOST_UNREACHED_BRANCHES]),
        "setback": request.setback,
        "call": _CALL_ARGUMENTS.sub("(...)", request.sample_call),
    }
    return fill("function_inputs", values)


def file_name(task: Task) -> str:
    """Return the name of the file in which an agent's command finds the program."""
    return f"solution{task.info.suffix}"


def _reply_form(task: Task, spec: SearchSpec) -> _ReplyForm:
    available = {form.delivery: form for form in _REPLY_FORMS if form.problem == task.prompt_context.form}
    if spec.command:
        return available[_Delivery.FILE]
    changes_one_parent = task.parent is not None and task.action.stance is not Stance.COMBINE
    if spec.edits and changes_one_parent and _Delivery.EDITS in available:
        return available[_Delivery.EDITS]
    return available[_Delivery.WHOLE]


def _switches(task: Task, spec: SearchSpec, reply_form: _ReplyForm) -> dict[str, bool]:
    """Return whether each of the templates' switches is on, by its name without the `if_`."""
    action = task.action
    return {
        **{problem.value: problem is reply_form.problem for problem in Form},
        **{delivery.value: delivery is reply_form.delivery for delivery in _Delivery},
        **{operator.value: operator == action.operator for operator in Operator},
        **{topic.value: topic is action.topic for topic in Topic},
        # An instruction from the algorithm takes the place of the stock sentence for a stance.
        **{stance.value: stance is action.stance and not action.instruction for stance in Stance},
        "prose": reply_form.may_be_prose and text_replies.is_prose(task.info.language) and not task.info.is_folder,
        "tuning": reply_form.may_declare_parameters and task.tuning,
        "writing": action.operator in (Operator.DRAFT, Operator.IMPROVE),
        "not_ensemble": action.operator != Operator.ENSEMBLE,
        "advice_on_code": action.topic is not Topic.STRATEGY,
        "any_definition": not task.info.has_parts,
        "only_function": task.info.has_parts,
        "folder": task.info.is_folder,
        "one_file": not task.info.is_folder,
        "scratch": not task.source,
        "seeded": bool(task.source) and task.parent is None,
        "blocks": bool(blocks.marked(task.source)),
        "agentic": bool(spec.agentic and spec.models),
    }


def _values(task: Task, spec: SearchSpec, room: int) -> Values:
    """Return the text for each of the templates' placeholders."""
    parent = task.parent
    context = task.prompt_context
    language = _language_of(task)
    is_draft = task.action.operator == Operator.DRAFT
    longest_artifact = spec.prompt_style.longest_artifact
    excerpt = min(_LONGEST_EXCERPT, longest_artifact)
    is_merge = task.action.stance is Stance.COMBINE
    return {
        # The problem.
        "name": task.info.name,
        "file": file_name(task),
        "task": context.task,
        "evaluator": fence(briefing.leading_definitions(context.evaluator, room), "python"),
        "fixed_files": fence(briefing.fitting_files(context.fixed_files, room)),
        "profile": context.profile,
        "kind_of_program": "program in a folder" if task.info.is_folder else f"{language} program",
        "metric": task.info.metric,
        "direction": "high" if task.info.higher_is_better else "low",
        "original": fence(task.original, language),
        # The parent.
        "source": fence(rewrites.as_written(task.source) if context.editable else task.source, language),
        "result": _heading(parent, task) if parent else None,
        "error": parent.error if parent else None,
        "params": json.dumps(parent.params) if parent and parent.params else None,
        "artifacts": _describe_artifacts(task.artifacts, excerpt if is_merge else longest_artifact),
        # Other attempts, and earlier searches.
        "others": "\n".join(_describe_inspiration(shown, task, excerpt) for shown in task.inspirations),
        "recent": _describe_tried(task.recent[-_RECENT_PROGRAMS:]),
        "tried": _describe_tried(task.recent),
        "recalled": "\n".join(_describe_recalled(shown, excerpt) for shown in task.recalled),
        "last_failure": task.last_failure,
        "setback": task.setback,
        "cards": "\n\n".join(task.lessons.cards),
        "reference": fence(task.lessons.reference or "", language) if is_draft else None,
        # Guidance from the algorithm and the user.
        "instruction": task.action.instruction,
        "steering": "\n".join(f"- {instruction}" for instruction in task.steering),
        "listings": "\n\n".join(f"{caption}\n{fence(code, 'python')}".strip() for caption, code in task.listings),
        "steps": str(spec.agentic.max_steps) if spec.agentic else None,
    }


def _language_of(task: Task) -> str:
    """A folder's files may be in several."""
    return "" if task.info.is_folder else task.info.language


def _custom_values(task: Task, spec: SearchSpec, values: Values) -> dict[str, str]:
    metrics = task.parent.metrics if task.parent else {}
    score = task.parent.val_score if task.parent else None
    return {
        "current_program": task.source,
        "language": task.info.language,
        "fitness_score": "none" if score is None else f"{score:.4f}",
        "metrics": "\n".join(
            f"- {name}: {shorten(_as_text(value), _LONGEST_METRIC)}" for name, value in metrics.items()
        ),
        "feature_coords": ", ".join(f"{name}={_as_text(metrics[name])}" for name in spec.features if name in metrics),
        "feature_dimensions": ", ".join(spec.features),
        "improvement_areas": values["error"] or "",
        "evolution_history": join_lines(values["recent"] or "", values["others"] or ""),
        "artifacts": values["artifacts"] or "",
    }


def _describe_tried(candidates: Sequence[Candidate]) -> str:
    return "\n".join(f"- {tried.summary or tried.operator}: {_outcome(tried)}" for tried in candidates)


def _describe_inspiration(shown: ShownCandidate, task: Task, longest_artifact: int) -> str:
    return join_lines(
        _heading(shown.candidate, task),
        fence(shown.text, _language_of(task)),
        _describe_artifacts(shown.artifacts, longest_artifact),
    )


def _describe_recalled(shown: ShownCandidate, longest_artifact: int) -> str:
    candidate, parent = shown.candidate, shown.parent
    heading = f"- {candidate.summary or candidate.candidate_id}: {_outcome(candidate)}"
    if parent and parent.val_score is not None and candidate.val_score is not None:
        heading += f", where its parent {_outcome(parent)}"
    return join_lines(
        heading,
        fence(shorten(shown.text, _LONGEST_EXCERPT), "diff"),
        _describe_artifacts(shown.artifacts, longest_artifact),
    )


def _describe_artifacts(artifacts: Mapping[str, Any], longest: int) -> str:
    texts = {name: _as_text(value) for name, value in artifacts.items() if longest and not is_picture(value)}
    return "\n".join(f"{name}:\n{fence(shorten(text, longest))}" for name, text in texts.items())


def _heading(candidate: Candidate, task: Task) -> str:
    """Return the line that introduces a candidate's source, such as `c003 scored 0.5 (size = 12):`."""
    outcome = "failed" if candidate.val_score is None else _outcome(candidate)
    other_metrics = [
        f"{name} = {shorten(_as_text(value), _LONGEST_METRIC)}"
        for name, value in candidate.metrics.items()
        if name not in (task.info.metric, "score")
    ]
    if other_metrics:
        return f"{candidate.candidate_id} {outcome} ({', '.join(other_metrics)}):"
    return f"{candidate.candidate_id} {outcome}:"


def _outcome(candidate: Candidate) -> str:
    """Return how a candidate fared, as a phrase such as `scored 0.5`."""
    if candidate.val_score is None:
        error = " ".join((candidate.error or "").split())
        return f"failed. {shorten(error, _LONGEST_ERROR)}"
    if candidate.judgement:
        return f"ran at {candidate.val_score:.3g} times the original's speed"
    return f"scored {candidate.val_score:.10g}"


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:.6g}"
    return json.dumps(value)
