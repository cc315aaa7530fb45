"""Fills in the templates in `templates/`.

A template is a series of paragraphs with `$name` placeholders. A paragraph is left out if any of its values is empty,
so that small models get short prompts. A placeholder such as `${if_debug}` is a switch: it adds no text, and only
decides whether its paragraph appears.
"""

import re
from functools import cache
from importlib import resources
from string import Template
from typing import NamedTuple

Values = dict[str, str | None]


def switch(is_on: bool) -> str | None:
    """A space keeps its paragraph, and is stripped from that afterwards."""
    return " " if is_on else None


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} [cut short]"


def join_lines(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def fence(code: str, language: str = "") -> str:
    """Return code as a Markdown block. Its fence is longer than any run of backticks in it, so none can close it."""
    if not code.strip():
        return ""
    longest_run = max((len(run) for run in re.findall(r"`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


class _Paragraph(NamedTuple):
    template: Template
    placeholders: list[str]


def fill(template_name: str, values: Values) -> str:
    filled = []
    for paragraph in _load_template(template_name):
        if all(values.get(name) for name in paragraph.placeholders):
            filled.append(paragraph.template.substitute(values).strip())
    return "\n\n".join(filled)


@cache
def _load_template(name: str) -> list[_Paragraph]:
    text = (resources.files(__package__) / "templates" / f"{name}.txt").read_text("utf-8")
    templates = [Template(paragraph) for paragraph in text.strip().split("\n\n")]
    return [_Paragraph(template, template.get_identifiers()) for template in templates]
