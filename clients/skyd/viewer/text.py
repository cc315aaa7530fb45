"""Text as the viewer shows it. Nothing that a model or a user wrote is read as markup, or reaches the terminal raw."""

from collections.abc import Iterable

from textual.content import Content
from textual.highlight import HighlightTheme, highlight
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from skyd._text.event_lines import Tone
from skyd._text.wording import inert

STYLES: dict[Tone, str] = {
    "good": "$text-success",
    "bad": "$text-error",
    "warning": "$text-warning",
    "quiet": "$foreground 60%",
    "plain": "",
}
_SIDES = {"+": "on $success 20%", "-": "on $error 20%"}
_TAB = 4
_NARROWEST = 10


class _Colours(HighlightTheme):
    """A hunk starts anywhere, so what the lexer cannot place is no error. Underlines would look like links."""

    STYLES = {
        token: style.replace("underline", "") for token, style in HighlightTheme.STYLES.items() if " on " not in style
    }


def block(text: str, tone: Tone = "plain") -> Content:
    return Content(_safe(text)).stylize(STYLES[tone])


def line(text: str, tone: Tone = "plain") -> Content:
    return block(text.replace("\n", " "), tone)


def joined(parts: Iterable[Content]) -> Content:
    return line(" · ", "quiet").join([each for each in parts if each])


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def wrapped(content: Content, width: int) -> list[Content]:
    return content.wrap(max(width, _NARROWEST))


def code(text: str, language: str) -> Content:
    return highlight(_safe(text), language=language, theme=_Colours, tab_size=_TAB)


def diff(unified: str, language: str, width: int) -> list[Content]:
    """A long line is folded beside the signs, so that its rest is not taken for a line of its own."""
    rows, room = unified.removesuffix("\n").split("\n")[2:], max(width - 2, _NARROWEST)
    source = "".join("\n" if each.startswith("@") else f"{each[1:]}\n" for each in rows)
    shown = []
    for row, coloured in zip(rows, code(f"{source}\n", language).split("\n", allow_blank=True), strict=False):
        if row.startswith("@"):
            shown.append(line(row, "quiet"))
            continue
        for number, part in enumerate(coloured.fold(room) or [Content()]):
            margin = line("↳ ", "quiet") if number else line(f"{row[0]} ")
            shown.append((margin + part.truncate(room, pad=True)).stylize(_SIDES.get(row[0], "")))
    return shown


def strip(widget: Widget, row: Content) -> Strip:
    """One row of a widget that draws only the rows in view."""
    width = widget.scrollable_content_region.width
    return Visual.to_strips(widget, row.truncate(width, ellipsis=True, pad=True), width, 1, widget.visual_style)[0]


def _safe(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).expandtabs(_TAB)
