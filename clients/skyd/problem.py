"""What a search is to solve."""

import os
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from skyd_protocol.errors import InvalidParams


@dataclass(frozen=True)
class Problem:
    """A bundled problem's name, a problem folder or an evaluator's file. `description` goes into every prompt.

    With `score`, it is a new problem of that name. Each solution runs as a script in an empty folder, and `score` is
    given that folder. It returns a number, or a dict with `score` and further metrics. `baseline` is then a score to
    beat, or a solution as a file or as text.
    """

    name_or_path: str | os.PathLike[str]
    _: KW_ONLY
    score: Callable[[Path], Any] | None = None
    higher_is_better: bool = True
    metric: str = "score"
    description: str = ""
    baseline: float | str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.score is None and (self.higher_is_better, self.metric, self.baseline) != (True, "score", None):
            raise InvalidParams(
                f"{self.name_or_path} has its own metric, direction and baseline. Those arguments go with `score=`."
            )
        if not (self.score is None or callable(self.score)):
            raise InvalidParams("`score` must be a function of the folder that a solution ran in.")
