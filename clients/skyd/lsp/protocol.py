"""Answers a malformed or out-of-turn request with the error that LSP specifies.

On its own, pygls would leave the first unanswered, and would serve the second.
"""

from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.protocol import LanguageServerProtocol


class StrictProtocol(LanguageServerProtocol):
    _is_initialized = False

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Convert a message to LSP's types, or refuse it and return None.

        pygls calls this for every JSON object in a message, nested ones included.
        """
        if "jsonrpc" not in data or "method" not in data:
            return super().structure_message(data)
        try:
            self._refuse_if_out_of_turn(data["method"])
            message = self._convert_or_refuse(data)
        except JsonRpcException as error:
            if "id" in data:
                self._send_response(data["id"], None, error.to_response_error())
            return None
        if data["method"] == lsp.INITIALIZE:
            self._is_initialized = True
        return message

    def handle_message(self, message: Any) -> None:
        if message is not None:
            super().handle_message(message)

    def _refuse_if_out_of_turn(self, method: str) -> None:
        if method == lsp.EXIT:
            return
        if self._shutdown:
            raise JsonRpcInvalidRequest("The server has been shut down.")
        if method == lsp.INITIALIZE and self._is_initialized:
            raise JsonRpcInvalidRequest("The server has been initialized already.")
        if method != lsp.INITIALIZE and not self._is_initialized:
            raise JsonRpcServerNotInitialized("Send initialize first.")

    def _convert_or_refuse(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            raise JsonRpcInvalidParams(f"Bad parameters for {data['method']}.") from error
