"""Gives the replies that LSP asks for where pygls would give none, or would serve a request that is out of turn."""

from typing import Any

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams, JsonRpcInvalidRequest, JsonRpcServerNotInitialized
from pygls.protocol import LanguageServerProtocol


class StrictProtocol(LanguageServerProtocol):
    _is_initialized = False

    def structure_message(self, data: dict[str, Any]) -> Any:
        """pygls calls this for every object in a message. None stands for a message that has been dealt with."""
        if "jsonrpc" not in data or "method" not in data:
            return super().structure_message(data)
        try:
            self._check_turn(data["method"])
            message = self._structured(data)
        except JsonRpcException as error:
            if "id" in data:
                self._send_response(data["id"], None, error.to_response_error())
            return None
        self._is_initialized |= data["method"] == lsp.INITIALIZE
        return message

    def handle_message(self, message: Any) -> None:
        if message is not None:
            super().handle_message(message)

    def _check_turn(self, method: str) -> None:
        if method == lsp.EXIT:
            return
        if self._shutdown:
            raise JsonRpcInvalidRequest("The server has been shut down.")
        if method == lsp.INITIALIZE and self._is_initialized:
            raise JsonRpcInvalidRequest("The server has been initialized already.")
        if method != lsp.INITIALIZE and not self._is_initialized:
            raise JsonRpcServerNotInitialized("Send initialize first.")

    def _structured(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException as error:
            raise JsonRpcInvalidParams(f"Bad parameters for {data['method']}.") from error
