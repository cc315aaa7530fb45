"""A JSON-RPC client that shares no code with skyd, so that tests see the wire as a stranger would."""

import itertools
import json
import socket

import msgpack


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Wire:
    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)
        self.socket.connect(address)
        self._stream = self.socket.makefile("rb")
        self._ids = itertools.count(1)
        self._replies = {}
        self.notifications = []
        self.headers = {}

    def close(self):
        self._stream.close()
        self.socket.close()

    def send_bytes(self, body, content_type=None):
        kind = f"Content-Type: {content_type}\r\n" if content_type else ""
        self.socket.sendall(f"Content-Length: {len(body)}\r\n{kind}\r\n".encode() + body)

    def send(self, message):
        self.send_bytes(json.dumps(message).encode())

    def receive(self):
        """The next message, or None once the daemon has hung up."""
        self.headers = {}
        while line := self._stream.readline().strip():
            name, _, value = line.decode().partition(": ")
            self.headers[name] = value
        if not self.headers:
            return None
        body = self._stream.read(int(self.headers["Content-Length"]))
        return msgpack.unpackb(body) if "msgpack" in self.headers.get("Content-Type", "") else json.loads(body)

    def request(self, method, **params):
        number = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        return number

    def result(self, number):
        while number not in self._replies:
            self._file(self.receive())
        reply = self._replies.pop(number)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def call(self, method, **params):
        return self.result(self.request(method, **params))

    def event(self):
        while not self.notifications:
            self._file(self.receive())
        return self.notifications.pop(0)["params"]

    def wait_for(self, kind, **fields):
        """The next event of this type that has these fields."""
        return next(each for each in iter(self.event, None) if {"type": kind, **fields}.items() <= each.items())

    def history(self, ref):
        seq = self.call("subscribe", ref=ref)["seq"]
        events = [self.event() for _ in range(seq)]
        self.call("unsubscribe", ref=ref)
        self.notifications.clear()
        return events

    def _file(self, message):
        if "method" in message:
            self.notifications.append(message)
        else:
            self._replies[message["id"]] = message
