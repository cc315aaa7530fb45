"""Why an action cannot be run, if it cannot."""

from skyd_daemon.errors import Unusable
from skyd_daemon.problems import parameters
from skyd_daemon.strategies.population import Population
from skyd_protocol.records import Action, Operator, Status

_OPERATORS = [each for each in Operator if not each.is_floor and each is not Operator.ADVISE]


def objection(action: Action, population: Population) -> str | None:
    operator, target, candidates = action.operator, action.target_id, population.candidates
    if operator not in _OPERATORS:
        return f"there is no operator {operator!r}; choose from {', '.join(_OPERATORS)}"
    if operator == Operator.DRAFT and target is not None:
        return "a draft starts from no candidate"
    if operator not in (Operator.DRAFT, Operator.INJECT) and target is None:
        return f"{operator} needs a target_id"
    for name in (*([] if target is None else [target]), *action.inspiration_ids):
        if name not in candidates:
            return f"there is no candidate {name!r}"
        if candidates[name].status is Status.PENDING or not candidates[name].source:
            return f"{name} has no scored source to start from"
    if unknown := [name for name in action.recalled_ids if name not in candidates or not candidates[name].trials]:
        return f"there is no evaluated candidate {unknown[0]!r} to recall"
    if operator == Operator.INJECT:
        return _to_injecting(action)
    if action.source is not None or action.params is not None:
        return "only inject takes a source or params"
    if operator == Operator.ENSEMBLE and not set(action.inspiration_ids) - {target}:
        return "ensemble needs other candidates, as inspiration_ids"
    if operator == Operator.TUNE and not (candidates[target or ""].parameters and candidates[target or ""].trials):
        return f"{target} declares no parameters, or has never run"
    return None


def _to_injecting(action: Action) -> str | None:
    try:
        parameters.declared(action.params or {})
    except Unusable as error:
        return str(error)
    return None if (action.source or "").strip() else "inject needs a source to score"
