"""The calls that a search makes on its client: to an evaluator that could not be pickled, a selector and a policy."""

import contextlib

from skyd_daemon.errors import NeedsUser
from skyd_daemon.problems.base import EvaluatorOutput
from skyd_daemon.rpc.connection import Connection
from skyd_protocol import methods
from skyd_protocol.errors import Refused
from skyd_protocol.methods import Method, P, R
from skyd_protocol.records import Action, Selection


class Callbacks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def evaluate(self, argument: str) -> EvaluatorOutput:
        returned = await self._ask("evaluator", methods.EVALUATE, methods.EvaluateParams(argument))
        return EvaluatorOutput(returned.value, returned.error)

    async def pick(self, ref: str) -> Selection | None:
        return await self._ask("selector", methods.PICK, methods.RefParams(ref))

    async def choose(self, ref: str, selection: Selection | None) -> Action | None:
        return await self._ask("policy", methods.CHOOSE, methods.ChooseParams(ref, selection))

    async def tell(self, text: str) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.notify(methods.NOTICE_NOTIFICATION, [{"text": text}], self._connection.encoding)

    async def _ask(self, part: str, method: Method[P, R], params: P) -> R:
        try:
            return await self._connection.ask(method, params)
        except ConnectionError:
            raise NeedsUser(Refused(f"the script that holds its {part} has gone")) from None
        except Refused as error:
            raise NeedsUser(Refused(f"its {part} failed: {error}")) from None
