"""Chooses the example calls with which a search starts from an editor, and asks the user for one if need be."""

import asyncio

from skyd.lsp.editor import Editor
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import GiveCall


class ExampleCalls:
    """The calls that were `given` with the command, or else those `remembered` from the function's last search."""

    def __init__(self, editor: Editor, function_name: str, given: tuple[str, ...], remembered: tuple[str, ...]) -> None:
        self.calls = given or remembered
        self._editor = editor
        self._function_name = function_name
        self._remembered = () if given else remembered

    async def ask_before_start(self, sample: str) -> None:
        """Ask the user for a call, suggesting the latest one, or else `sample`."""
        await self._ask("skyd varies its arguments to make more inputs.", self._latest_call_or(sample))

    async def fix_or_raise(self, error: BadProblem) -> None:
        """Change the calls so that a start that failed is worth another try, or else raise its error."""
        fix = error.fix
        if not isinstance(fix, GiveCall):
            raise error
        if fix.failed_call in self._remembered:
            self.calls = tuple(call for call in self.calls if call != fix.failed_call)
            self._remembered = self.calls
            self._editor.show_message(
                f"The earlier call {fix.failed_call} no longer fits {self._function_name}, so it is left out."
            )
            return
        if not self._editor.can_ask_for_calls:
            raise error

        # The question stands in for the fix, unless the user has sent back a sample whose arguments are placeholders.
        reason = str(error) if fix.failed_call == fix.sample else error.cause
        suggestion = fix.failed_call or self._latest_call_or(fix.sample)
        await self._ask(f"Type a call that works. {reason}", suggestion)

    def _latest_call_or(self, sample: str) -> str:
        return self.calls[-1] if self.calls else sample

    async def _ask(self, reason: str, suggestion: str) -> None:
        """Replace the calls with one that the user types. If the user cancels, so does the start."""
        answer = await self._editor.ask_for_call(self._function_name, reason, suggestion)
        if not answer:
            raise asyncio.CancelledError
        self.calls = (answer,)
        self._remembered = ()
