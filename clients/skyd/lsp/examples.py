"""Chooses the example calls with which a search starts from an editor, and asks the user for one if need be."""

import asyncio
import shlex

from skyd.lsp import advice
from skyd.lsp.editor import Editor
from skyd_protocol.errors import BadProblem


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
        message = str(error)
        broken_call = self._call_blamed_by(message)
        if broken_call in self._remembered:
            self.calls = tuple(call for call in self.calls if call != broken_call)
            self._editor.show_message(
                f"The earlier call {broken_call} no longer fits {self._function_name}, so it is left out."
            )
            return

        cause, sample = advice.without_sample(message)
        if not self._editor.can_ask_for_calls:
            raise error
        if broken_call:
            reason, suggestion = cause, broken_call
        elif sample:
            last_sentence = cause.rpartition(". ")[2]
            reason, suggestion = last_sentence, self._latest_call_or(sample)
        else:
            raise error
        await self._ask(f"Type a call that works. {advice.for_editor(reason)}", suggestion)

    def _call_blamed_by(self, message: str) -> str | None:
        for call in self.calls:
            if message.startswith(f"--call {shlex.quote(call)} "):
                return call
        return None

    def _latest_call_or(self, sample: str) -> str:
        return self.calls[-1] if self.calls else sample

    async def _ask(self, reason: str, suggestion: str) -> None:
        """Replace the calls with one that the user types. If the user cancels, so does the start."""
        answer = await self._editor.ask_for_call(self._function_name, reason, suggestion)
        if not answer:
            raise asyncio.CancelledError
        self.calls = (answer,)
        self._remembered = ()
