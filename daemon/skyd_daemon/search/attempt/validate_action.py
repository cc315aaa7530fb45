"""Says why an action cannot be run, if it cannot."""

from skyd_daemon.errors import Unusable
from skyd_daemon.problems import parameters
from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Candidate, Operator, Status

_ONLY_AS_PROPOSED = (Operator.ADVISE, Operator.RESCORE)
_OPERATORS = [operator for operator in Operator if not operator.is_starting_point and operator not in _ONLY_AS_PROPOSED]


def objection(action: Action, population: Population) -> str | None:
    operator, target_id = action.operator, action.target_id
    if operator not in _OPERATORS:
        return f"there is no operator {operator!r}; choose from {', '.join(_OPERATORS)}"
    if operator == Operator.DRAFT and target_id is not None:
        return "a draft starts from no candidate"
    if operator not in (Operator.DRAFT, Operator.INJECT) and target_id is None:
        return f"{operator} needs a target_id"
    if reason := _objection_to_ids(action, population.candidates):
        return reason
    if operator == Operator.INJECT:
        return _objection_to_injecting(action)
    if action.source is not None or action.params is not None:
        return "only inject takes a source or params"
    if operator == Operator.ENSEMBLE and all(name == target_id for name in action.inspiration_ids):
        return "ensemble needs other candidates, as inspiration_ids"
    if operator == Operator.TUNE:
        target = population.candidates[target_id or ""]
        if not target.parameters or not target.trials:
            return f"{target_id} declares no parameters, or has never run"
    return None


def _objection_to_ids(action: Action, candidates: dict[str, Candidate]) -> str | None:
    shown_ids = list(action.inspiration_ids)
    if action.target_id is not None:
        shown_ids.insert(0, action.target_id)
    for name in shown_ids:
        if name not in candidates:
            return f"there is no candidate {name!r}"
        if candidates[name].status is Status.PENDING or not candidates[name].source:
            return f"{name} has no scored source to start from"
    for name in action.recalled_ids:
        if name not in candidates or not candidates[name].trials:
            return f"there is no evaluated candidate {name!r} to recall"
    return None


def _objection_to_injecting(action: Action) -> str | None:
    try:
        parameters.declared(action.params or {})
    except Unusable as error:
        return str(error)
    if not action.source or not action.source.strip():
        return "inject needs a source to score"
    return None
