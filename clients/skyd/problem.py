"""What a search is to solve."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from skyd_protocol.errors import InvalidParams


@dataclass(frozen=True)
class Problem:
    """What a search is to solve: an existing problem, or a new one that a function of yours scores.

    Attributes:
        name_or_path: The name of a bundled problem, a problem folder, or an evaluator's file. With `score`, it is the
            name of the new problem.
        score: A function that scores a solution. Each solution runs as a script in an empty folder, and the function is
            then given that folder. It returns a number, or a dict with "score" and any further metrics.
        higher_is_better: Whether to maximise the score. Only with `score`.
        metric: What to call the score. Only with `score`.
        description: Text that goes into every prompt.
        baseline: A score to beat, or a solution as a file or as source text. Only with `score`.
    """

    name_or_path: str | os.PathLike[str]
    _: KW_ONLY
    score: Callable[[Path], Any] | None = None
    higher_is_better: bool = True
    metric: str = "score"
    description: str = ""
    baseline: float | str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        describes_score = not self.higher_is_better or self.metric != "score" or self.baseline is not None
        if self.score is None and describes_score:
            raise InvalidParams(
                f"{self.name_or_path} has its own metric, direction and baseline. Those arguments go with `score=`."
            )
        if self.score is not None and not callable(self.score):
            raise InvalidParams("`score` must be a function of the folder that a solution ran in.")
