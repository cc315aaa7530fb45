"""The viewer's dialogs: a yes-or-no question, a question with a typed answer, and the help."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from skyd.viewer import text

_HELP = {
    "The search": {
        "a": "accept the chosen candidate into its file",
        "p": "pause or resume; if it has ended, go on",
        "n": "pause, and run one step",
        "i": "improve the chosen candidate, or repair it",
        "s": "steer: add words to every later prompt",
        "c": "add a call to a function's inputs, and judge again",
        "x": "stop the search",
        "q": "detach, and leave the search as it is",
    },
    "The view": {
        "↑ ↓": "choose a candidate; also PgUp, PgDn, Home, End, or a click",
        "b": "go back to the best, and stay with it",
        "t": "table, or lineage tree",
        "o r": "order by the next column; reverse",
        "← →": "diff, evidence, prompt, reply, log; also 1 to 5",
        "d": "diff against the parent, or the original",
        "Tab": "move to the text and back, to scroll it",
        "z": "give the text the whole screen",
    },
}


class Confirm(ModalScreen[bool]):
    BINDINGS = [Binding("y,enter", "dismiss(True)"), Binding("n,escape,q", "dismiss(False)")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with VerticalScroll():
            yield Static(text.lines([text.line(self._question), Content(), text.line("y: yes · n: no", "quiet")]))


class Ask(ModalScreen[str]):
    """Asks for a line of text. The result is "" if the user cancels."""

    BINDINGS = [Binding("escape", "dismiss('')")]

    def __init__(self, question: str, suggestion: str = "") -> None:
        super().__init__()
        self._question = question
        self._suggestion = suggestion

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=False):
            yield Static(text.line(self._question))
            yield Input(self._suggestion)
            yield Static(text.line("Enter: send · Esc: cancel", "quiet"))

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        self.dismiss(submitted.value.strip())


class Help(ModalScreen[None]):
    BINDINGS = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, ref: str) -> None:
        super().__init__()
        self._ref = ref

    def compose(self) -> ComposeResult:
        rows = []
        for title, keys in _HELP.items():
            rows.append(text.line(title).stylize("bold"))
            rows += [Content.assemble((f" {key:<5}", "$text-accent"), effect) for key, effect in keys.items()]
        with VerticalScroll() as box:
            box.border_title = text.line(self._ref)
            box.border_subtitle = "Esc: close"
            yield Static(text.lines(rows))
