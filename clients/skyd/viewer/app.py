"""The viewer's screen and keys."""

import asyncio
import contextlib
from collections.abc import Awaitable

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widgets import Footer, Static

from skyd._text import wording
from skyd.viewer.chart import Chart
from skyd.viewer.controls import Controls
from skyd.viewer.detail import Detail, Tab
from skyd.viewer.dialogs import Help
from skyd.viewer.heading import heading
from skyd.viewer.listing import Listing
from skyd.viewer.state import ViewerState
from skyd.viewer.sync import StateSync
from skyd_protocol.errors import SkydError

_ERROR_SECONDS = 12
_FIRST_SCREEN_SECONDS = 1


class Viewer(App[None]):
    """Its keys are the screen's, so that they do nothing while a dialog is open."""

    CSS_PATH = "viewer.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, picture: ViewerState) -> None:
        super().__init__()
        self._picture = picture

    def get_default_screen(self) -> Screen[None]:
        return Overview(self._picture)


class Overview(Screen[None]):
    AUTO_FOCUS = "Listing"
    BINDINGS = [
        Binding("question_mark", "help", "Help"),
        Binding("q", "app.quit", "Detach"),
        Binding("a", "accept", "Accept"),
        Binding("p", "pause", "Pause"),
        Binding("p", "resume", "Resume"),
        Binding("n", "step", "Step"),
        Binding("i", "improve", "Improve"),
        Binding("s", "steer", "Steer"),
        Binding("x", "stop", "Stop"),
        Binding("t", "tree", "Tree"),
        # These two get a key that those above, being of no use for now, let pass.
        Binding("a", "explain('There is no file to accept into. `skyd export` writes a patch.')", show=False),
        Binding("n,i", "explain('The search has ended. Press p to go on with it.')", show=False),
        Binding("escape", "unzoom", show=False),
        Binding("c", "add_call", show=False),
        Binding("b", "best", show=False),
        Binding("o", "order", show=False),
        Binding("r", "reverse", show=False),
        Binding("d", "rebase", show=False),
        Binding("z,enter", "zoom", show=False),
        Binding("left,h", "turn(-1)", show=False, priority=True),
        Binding("right,l", "turn(1)", show=False, priority=True),
        *(Binding(str(number + 1), f"tab({number})", show=False) for number in range(len(Tab))),
    ]

    def __init__(self, picture: ViewerState) -> None:
        super().__init__()
        self._picture = picture
        self._follower = StateSync(picture, self._show)
        self._controls = Controls(self.app, picture)
        self._heading = Static(id="heading")
        self._chart = Chart(picture)
        self._listing = Listing(picture)
        self._detail = Detail(picture, self._follower.client)
        self._keys_for: object = None

    def compose(self) -> ComposeResult:
        yield self._heading
        with Container(id="panes"):
            yield Container(self._chart, self._listing, id="overview")
            yield self._detail
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._show()
        self._follow()

    def on_unmount(self) -> None:
        self._controls.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        summary = self._picture.summary
        return {
            "accept": wording.is_function(summary.problem),
            "pause": summary.driven,
            "resume": not summary.driven,
            **dict.fromkeys(["step", "improve", "stop"], not summary.state.settled),
        }.get(action, True)

    @on(Listing.Moved)
    def _show(self) -> None:
        picture = self._picture
        if picture.removed:
            self.app.exit()
            return
        self._heading.update(heading(picture, self.app.size.width - 2))
        self._listing.show()
        chosen = self._listing.chosen
        self._chart.show(chosen.candidate_id if chosen else None)
        self._detail.show(chosen)
        if self._keys_for != (keys_for := (picture.summary.state, picture.summary.driven)):
            self._keys_for = keys_for
            self.refresh_bindings()

    def on_chart_picked(self, picked: Chart.Picked) -> None:
        self._listing.pick(picked.name)

    def action_accept(self) -> None:
        if chosen := self._listing.chosen:
            self._control(self._controls.accept(chosen))

    def action_improve(self) -> None:
        if chosen := self._listing.chosen:
            self._control(self._controls.improve(chosen))

    def action_pause(self) -> None:
        self._control(self._controls.pause())

    def action_resume(self) -> None:
        self._control(self._controls.resume())

    def action_step(self) -> None:
        self._control(self._controls.step())

    def action_steer(self) -> None:
        self._control(self._controls.steer())

    def action_add_call(self) -> None:
        self._control(self._controls.add_call())

    def action_stop(self) -> None:
        self._control(self._controls.stop())

    def action_explain(self, why: str) -> None:
        self._tell(why, "warning")

    def action_tree(self) -> None:
        self._listing.switch()

    def action_best(self) -> None:
        self._listing.pick(None)

    def action_order(self) -> None:
        self._listing.sort()

    def action_reverse(self) -> None:
        self._listing.reverse()

    def action_rebase(self) -> None:
        self._detail.rebase()

    def action_tab(self, number: int) -> None:
        self._detail.open(number)

    def action_turn(self, tabs: int) -> None:
        self._detail.turn(tabs)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        (self._detail if self.has_class("-zoomed") else self._listing).focus()

    def action_unzoom(self) -> None:
        self.remove_class("-zoomed")
        self._listing.focus()

    def action_help(self) -> None:
        self.app.push_screen(Help(self._picture.summary.ref))

    @work
    async def _follow(self) -> None:
        """Replaying the log would hold up the first screen, so that goes first."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._detail.drawn.wait(), _FIRST_SCREEN_SECONDS)
        await self._follower.follow()

    @work
    async def _control(self, asked: Awaitable[str]) -> None:
        try:
            if news := await asked:
                self._tell(news)
        except SkydError as error:
            self._tell(str(error), "error")

    def _tell(self, news: str, severity: SeverityLevel = "information") -> None:
        """One at a time, or they would cover a small screen."""
        self.app.clear_notifications()
        timeout = _ERROR_SECONDS if severity == "error" else None
        self.notify(wording.inert(news), severity=severity, timeout=timeout, markup=False)
