"""The viewer as a person sees it: under Textual's pilot, or as the real command in tmux."""

import contextlib
import subprocess
import time

from skyd import Client
from skyd._live.state import ViewerState
from skyd.viewer.app import Viewer
from tests.support.daemon import wait_for_exit
from tests.support.installed import program

_PATIENCE_SECONDS = 60


def _shows(screen, wanted, without):
    return all(each in screen for each in wanted) and not (without and without in screen)


class Piloted:
    def __init__(self, pilot):
        self.pilot = pilot
        self.press = pilot.press

    @property
    def screen(self):
        return "\n".join(each.text for each in self.pilot.app.screen._compositor.render_strips())

    async def sees(self, *wanted, without=None):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _shows(screen := self.screen, wanted, without):
            assert time.monotonic() < deadline, f"{wanted} never showed in:\n{screen}"
            await self.pilot.pause(0.02)
        return screen

    async def answer(self, key, words):
        await self.press(key)
        await self.sees("Enter: send")
        self.pilot.app.focused.value = words
        await self.press("enter")


@contextlib.asynccontextmanager
async def viewing(ref, size=(80, 24)):
    with Client() as client:
        viewer = Viewer(ViewerState.read(client, ref))
    async with viewer.run_test(size=size, notifications=True) as pilot:
        yield Piloted(pilot)


class Tmux:
    """A terminal of 80 by 24 that runs one skyd command, and keeps what that leaves on the screen."""

    def __init__(self, skyd, folder, *arguments):
        self._command = [program("tmux"), "-u", "-S", str(folder / "tmux"), "-f", "/dev/null"]
        self._environment = skyd.environment
        shell = ["sh", "-c", '"$@"; echo "status $?"; read _', "-"]
        self("new-session", "-d", "-x", "80", "-y", "24", *shell, *skyd.command, *arguments)

    def __call__(self, *arguments):
        done = subprocess.run([*self._command, *arguments], env=self._environment, capture_output=True, check=True)
        return done.stdout.decode()

    def sees(self, *wanted):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _shows(screen := self("capture-pane", "-p", "-S", "-"), wanted, None):
            assert time.monotonic() < deadline, f"{wanted} never showed in:\n{screen}"
            time.sleep(0.05)
        return screen

    def close(self):
        processes = self("display-message", "-p", "#{pid} #{pane_pid}").split()
        self("kill-server")
        for each in processes:
            wait_for_exit(int(each))
