"""An OpenAI-compatible server on loopback that replies from a script."""

import contextlib
import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    """With `gate`, the reply is held back until that event is set."""

    text: str | None = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    tokens: int = 100
    finish: str = "stop"
    gate: threading.Event | None = None
    tools: tuple = ()
    prompt_tokens: int | None = None


def using(*calls, **more):
    """A reply that calls tools, each given as its name and arguments."""
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    tools = [{"id": f"call{number}", "type": "function", "function": each} for number, each in enumerate(functions)]
    return Reply(None, finish="tool_calls", tools=tools, **more)


def fenced(code):
    return f"```python\n{code}```"


class ScriptedModel:
    """The script's last reply repeats. A reply may be a function of the request's number and its prompt."""

    def __init__(self, port=0, keep_alive=False):
        self.requests = []
        self.arrivals = queue.Queue()
        self._script = [""]
        self._gates = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _KeepingHandler if keep_alive else _Handler)
        self._server.model = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def says(self, *script):
        self._script = list(script)
        return self

    def gate(self):
        self._gates.append(threading.Event())
        return self._gates[-1]

    def spec(self, name="scripted", **more):
        return {"name": name, "apiBase": self.url, **more}

    @property
    def flags(self):
        return ["--model", "scripted", "--api-base", self.url]

    @property
    def settings(self):
        return {"model": "scripted", "api-base": self.url, "parallel": 1}

    @property
    def prompts(self):
        return [_prompt(each) for each in self.requests]

    def close(self):
        for gate in self._gates:
            gate.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        with self._lock:
            reply = self._script.pop(0) if len(self._script) > 1 else self._script[0]
            self.requests.append(request)
            number = len(self.requests)
        self.arrivals.put(request)
        reply = reply(number, _prompt(request)) if callable(reply) else reply
        return reply if isinstance(reply, Reply) else Reply(reply)


def _prompt(request):
    return "\n\n".join(message.get("content") or "" for message in request["messages"])


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.model.answer({**request, "authorization": self.headers["Authorization"]})
        if reply.gate:
            reply.gate.wait()
        message = {"role": "assistant", "content": reply.text} | ({"tool_calls": reply.tools} if reply.tools else {})
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        half = reply.tokens // 2 if reply.prompt_tokens is None else reply.prompt_tokens
        usage = {"prompt_tokens": half, "completion_tokens": reply.tokens - half, "total_tokens": reply.tokens}
        completion = {"id": "1", "object": "chat.completion", "model": request["model"], "choices": [choice]}
        body = {**completion, "usage": usage} if reply.status == 200 else {"error": {"message": reply.text}}
        data = json.dumps(body).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **reply.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _KeepingHandler(_Handler):
    """As real providers do. Its connections outlive `close`, which would spoil a test of a server that dies."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
