"""The example calls with which a search starts from an editor, and asking the user for one."""

import asyncio
import shlex

from skyd.lsp import advice
from skyd.lsp.editor import Editor
from skyd_protocol.errors import BadProblem


class Examples:
    """The calls that were `given`, or else those `remembered` from the function's last search."""

    def __init__(self, editor: Editor, function: str, given: tuple[str, ...], remembered: tuple[str, ...]) -> None:
        self.calls = given or remembered
        self._editor = editor
        self._function = function
        self._remembered = () if given else remembered

    async def ask_first(self, sample: str) -> None:
        await self._ask("skyd varies its arguments to make more inputs.", self.calls[-1] if self.calls else sample)

    async def mend(self, error: BadProblem) -> None:
        """Change the calls so that the start is worth another try, or else raise the error."""
        message = str(error)
        broken = next((each for each in self.calls if message.startswith(f"--call {shlex.quote(each)} ")), None)
        if broken in self._remembered:
            self.calls = tuple(each for each in self.calls if each != broken)
            self._editor.say(f"The earlier call {broken} no longer fits {self._function}, so it is left out.")
            return
        cause, sample = advice.without_sample(message)
        if not (self._editor.asks_for_calls and (broken or sample)):
            raise error
        reason = advice.for_editor(cause if broken else cause.rpartition(". ")[2])
        await self._ask(f"Type a call that works. {reason}", broken or (self.calls[-1] if self.calls else sample or ""))

    async def _ask(self, reason: str, call: str) -> None:
        if not (answer := await self._editor.ask_for_call(self._function, reason, call)):
            raise asyncio.CancelledError
        self.calls, self._remembered = (answer,), ()
