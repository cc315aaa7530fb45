"""Builds the viewer's text. Nothing that a model or a user wrote is read as markup, or reaches the terminal raw."""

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
_SIGN_WIDTH = 2
_DIFF_HEADER_LINES = 2
_SIGN_STYLES = {"+": "on $success 20%", "-": "on $error 20%"}
_TAB_SIZE = 4
_NARROWEST = 10


class _CodeTheme(HighlightTheme):
    """Textual's theme without underlines, which look like links, and without the background that marks errors.

    A diff's hunk can start anywhere, so text that the lexer cannot place need not be an error.
    """

    STYLES = {
        token: style.replace("underline", "") for token, style in HighlightTheme.STYLES.items() if " on " not in style
    }


def block(text: str, tone: Tone = "plain") -> Content:
    return Content(_printable(text)).stylize(STYLES[tone])


def line(text: str, tone: Tone = "plain") -> Content:
    return block(text.replace("\n", " "), tone)


def joined(parts: Iterable[Content]) -> Content:
    return line(" · ", "quiet").join([part for part in parts if part])


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def wrapped(content: Content, width: int) -> list[Content]:
    return content.wrap(max(width, _NARROWEST))


def code(text: str, language: str) -> Content:
    return highlight(_printable(text), language=language, theme=_CodeTheme, tab_size=_TAB_SIZE)


def diff(unified: str, language: str, width: int) -> list[Content]:
    """Return the lines of a unified diff, with its code highlighted."""
    rows = unified.removesuffix("\n").split("\n")[_DIFF_HEADER_LINES:]
    # The code is highlighted as one text, without its signs. A blank line stands in for each hunk's header.
    source = "".join("\n" if row.startswith("@") else f"{row[1:]}\n" for row in rows)
    highlighted = code(f"{source}\n", language).split("\n", allow_blank=True)
    result = []
    for row, row_code in zip(rows, highlighted, strict=False):
        if row.startswith("@"):
            result.append(line(row, "quiet"))
        else:
            result += _folded_diff_line(row[0], row_code, width)
    return result


def _folded_diff_line(sign: str, row_code: Content, width: int) -> list[Content]:
    """Fold a long line to the right of its sign, and mark the rest so that it is not taken for a line of its own."""
    code_width = max(width - _SIGN_WIDTH, _NARROWEST)
    result = []
    for index, part in enumerate(row_code.fold(code_width) or [Content()]):
        margin = line(f"{sign} ") if index == 0 else line("↳ ", "quiet")
        result.append((margin + part.truncate(code_width, pad=True)).stylize(_SIGN_STYLES.get(sign, "")))
    return result


def strip(widget: Widget, row: Content) -> Strip:
    """Render one row of a widget that draws only the rows in view."""
    width = widget.scrollable_content_region.width
    return Visual.to_strips(widget, row.truncate(width, ellipsis=True, pad=True), width, 1, widget.visual_style)[0]


def _printable(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).expandtabs(_TAB_SIZE)
