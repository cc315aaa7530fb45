"""Lays out the viewer's screen, and binds its keys."""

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

from skyd._live.state import ViewerState
from skyd._live.sync import StateSync
from skyd._text import wording
from skyd.viewer.chart import Chart
from skyd.viewer.controls import Controls
from skyd.viewer.detail import Detail, Tab
from skyd.viewer.dialogs import Help
from skyd.viewer.heading import heading
from skyd.viewer.listing import Listing
from skyd_protocol.errors import SkydError
from skyd_protocol.states import State

_HEADING_PADDING = 2
_ERROR_SECONDS = 12
_FIRST_SCREEN_SECONDS = 1


class Viewer(App[None]):
    """The application. The keys are bound on its screen instead, so that they do nothing while a dialog is open."""

    CSS_PATH = "viewer.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    BINDINGS = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state

    def get_default_screen(self) -> Screen[None]:
        return Overview(self._state)


class Overview(Screen[None]):
    """The main screen: a heading above the chart, the list of candidates and the pane with tabs."""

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
        # A key falls through to these two when `check_action` has disabled its binding above.
        Binding("a", "explain('There is no file to accept into. `skyd export` writes a patch.')", show=False),
        Binding("n,i", "explain('The search has ended. Press p to go on with it.')", show=False),
        Binding("escape", "unzoom", show=False),
        Binding("c", "add_call", show=False),
        Binding("b", "best", show=False),
        Binding("o", "order", show=False),
        Binding("r", "reverse", show=False),
        Binding("d", "diff_base", show=False),
        Binding("z,enter", "zoom", show=False),
        Binding("left,h", "move_tab(-1)", show=False, priority=True),
        Binding("right,l", "move_tab(1)", show=False, priority=True),
        *(Binding(str(index + 1), f"tab({index})", show=False) for index in range(len(Tab))),
    ]

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self._sync = StateSync(state, self._show)
        self._controls = Controls(self.app, state)
        self._heading = Static(id="heading")
        self._chart = Chart(state)
        self._listing = Listing(state)
        self._detail = Detail(state, self._sync.client)
        self._keys_shown_for: tuple[State, bool] | None = None
        """The state, and whether it was driven, for which the footer last listed the keys."""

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
        """Tell Textual whether an action is available now."""
        summary = self._state.summary
        match action:
            case "accept":
                return wording.seeks_speed(summary.problem)
            case "pause":
                return summary.driven
            case "resume":
                return not summary.driven
            case "step" | "improve" | "stop":
                return not summary.state.settled
        return True

    @on(Listing.Moved)
    def _show(self) -> None:
        state = self._state
        if state.removed:
            self.app.exit()
            return
        self._heading.update(heading(state, self.app.size.width - _HEADING_PADDING))
        self._listing.show()
        chosen = self._listing.chosen
        self._chart.show(chosen.candidate_id if chosen else None)
        self._detail.show(chosen)
        standing = (state.summary.state, state.summary.driven)
        if standing != self._keys_shown_for:
            self._keys_shown_for = standing
            self.refresh_bindings()

    def on_chart_picked(self, picked: Chart.Picked) -> None:
        self._listing.pick(picked.candidate_id)

    def action_accept(self) -> None:
        if chosen := self._listing.chosen:
            self._run_control(self._controls.accept(chosen))

    def action_improve(self) -> None:
        if chosen := self._listing.chosen:
            self._run_control(self._controls.improve(chosen))

    def action_pause(self) -> None:
        self._run_control(self._controls.pause())

    def action_resume(self) -> None:
        self._run_control(self._controls.resume())

    def action_step(self) -> None:
        self._run_control(self._controls.step())

    def action_steer(self) -> None:
        self._run_control(self._controls.steer())

    def action_add_call(self) -> None:
        self._run_control(self._controls.add_call())

    def action_stop(self) -> None:
        self._run_control(self._controls.stop())

    def action_explain(self, why: str) -> None:
        self._show_message(why, "warning")

    def action_tree(self) -> None:
        self._listing.toggle_tree()

    def action_best(self) -> None:
        self._listing.pick(None)

    def action_order(self) -> None:
        self._listing.sort_by_next_column()

    def action_reverse(self) -> None:
        self._listing.reverse()

    def action_diff_base(self) -> None:
        self._detail.toggle_diff_base()

    def action_tab(self, index: int) -> None:
        self._detail.open_tab(index)

    def action_move_tab(self, steps: int) -> None:
        self._detail.move_tab(steps)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        pane = self._detail if self.has_class("-zoomed") else self._listing
        pane.focus()

    def action_unzoom(self) -> None:
        self.remove_class("-zoomed")
        self._listing.focus()

    def action_help(self) -> None:
        self.app.push_screen(Help(self._state.summary.ref))

    @work
    async def _follow(self) -> None:
        """Follow the search, once the first screen is drawn. Replaying the log before that would delay it."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._detail.drawn.wait(), _FIRST_SCREEN_SECONDS)
        await self._sync.follow()

    @work
    async def _run_control(self, control: Awaitable[str]) -> None:
        """Run one of the controls in a worker, and show its message or its error."""
        try:
            if message := await control:
                self._show_message(message)
        except SkydError as error:
            self._show_message(str(error), "error")

    def _show_message(self, message: str, severity: SeverityLevel = "information") -> None:
        """Show a message in place of any earlier one, since several would cover a small screen."""
        self.app.clear_notifications()
        timeout = _ERROR_SECONDS if severity == "error" else None
        self.notify(wording.inert(message), severity=severity, timeout=timeout, markup=False)
