"""The types that you need to step a search, or to write a selector or a policy, gathered in one place."""

from skyd.policies import OperatorPolicy
from skyd.selectors import Selector
from skyd.views import BudgetLeft, Journal, SearchState
from skyd_protocol.errors import SkydError
from skyd_protocol.records import (
    Action,
    Candidate,
    Operator,
    Outcome,
    OutcomeKind,
    Selection,
    Stance,
    Status,
    Ticket,
    Trial,
)
from skyd_protocol.states import State

__all__ = [
    "Action", "BudgetLeft", "Candidate", "Journal", "Operator", "OperatorPolicy", "Outcome", "OutcomeKind",
    "SearchState", "Selection", "Selector", "SkydError", "Stance", "State", "Status", "Ticket", "Trial",
]  # fmt: skip
