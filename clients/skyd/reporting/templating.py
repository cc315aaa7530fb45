"""Loads the HTML templates, in which all text is escaped."""

import functools

import jinja2

from skyd._text import wording
from skyd.reporting import facts
from skyd_protocol.records import is_picture


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


def _escape_controls(value: object) -> object:
    """Escape the control characters in any text that a template prints.

    Markup comes only from the templates' own macros. It is left alone, so that it keeps its type.
    """
    is_markup = hasattr(value, "__html__")
    if isinstance(value, str) and not is_markup:
        return wording.inert(value)
    return value


@functools.cache
def _environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(facts=facts, wording=wording, is_picture=is_picture)
    return templates
