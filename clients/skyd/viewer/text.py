"""Text as the viewer shows it. Nothing that a model or a user wrote is read as markup, or reaches the terminal raw."""

from collections.abc import Iterable

from textual.content import Content
from textual.highlight import HighlightTheme, highlight

from skyd._narration import Tone
from skyd._wording import inert

STYLES: dict[Tone, str] = {
    "good": "$text-success",
    "bad": "$text-error",
    "warning": "$text-warning",
    "quiet": "$foreground 60%",
    "plain": "",
}
_SIDES = {"+": "on $success 20%", "-": "on $error 20%"}
_TAB = 4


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


def code(text: str, language: str) -> Content:
    return highlight(_safe(text), language=language, theme=_Colours, tab_size=_TAB)


def diff(unified: str, language: str) -> Content:
    rows = unified.removesuffix("\n").split("\n")[2:]
    source = "\n".join("" if each.startswith("@") else each[1:] for each in rows)
    coloured = code(source, language).split("\n", allow_blank=True)
    coloured += [Content()] * (len(rows) - len(coloured))
    return lines(
        line(row, "quiet") if row.startswith("@") else (row[:1] + " " + rest).stylize(_SIDES.get(row[:1], ""))
        for row, rest in zip(rows, coloured, strict=False)
    )


def _safe(text: str) -> str:
    return inert(text.replace("\r\n", "\n")).expandtabs(_TAB)
