"""Fills in a user's own prompt templates, which have OpenEvolve's placeholders."""

import string
from collections.abc import Mapping

from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import PromptStyle

_PLACEHOLDERS = (
    *("current_program", "language", "fitness_score", "metrics", "feature_coords", "feature_dimensions"),
    *("improvement_areas", "evolution_history", "artifacts"),
)


def check(style: PromptStyle) -> None:
    for template in filter(None, (style.for_edits, style.for_whole)):
        try:
            names = [name for _, name, _, _ in string.Formatter().parse(template) if name is not None]
        except ValueError as error:
            raise InvalidParams(f"A prompt template cannot be read: {error}. Write a plain brace twice.") from None
        if unknown := [name for name in names if name not in _PLACEHOLDERS]:
            raise InvalidParams(
                f"A prompt template has {{{unknown[0]}}}, which is none of {', '.join(_PLACEHOLDERS)}. "
                "Write a plain brace twice."
            )


def fill(template: str, values: Mapping[str, str]) -> str:
    """Every value is text already, so any format that a placeholder asks for is ignored."""
    return "".join(text + values.get(name or "", "") for text, name, _, _ in string.Formatter().parse(template))
