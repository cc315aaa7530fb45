"""A loopback server that speaks the wire format of OpenAI, Anthropic, Gemini or Ollama, by the path that is asked."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.provider_rules import reply_limit


class Said(NamedTuple):
    """`ending` is `stop`, `length` or `refusal`."""

    text: str
    ending: str
    prompt_tokens: int
    reply_tokens: int


def _openai(said):
    message = {"role": "assistant", "content": said.text}
    if said.ending == "refusal":
        message |= {"content": None, "refusal": said.text}
    choice = {"index": 0, "message": message, "finish_reason": "length" if said.ending == "length" else "stop"}
    usage = {"prompt_tokens": said.prompt_tokens, "completion_tokens": said.reply_tokens}
    usage["total_tokens"] = sum(usage.values())
    return {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def _anthropic(said):
    content = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}, {"type": "text", "text": said.text}]
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [] if said.ending == "refusal" else content,
        "stop_reason": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[said.ending],
        "usage": {"input_tokens": said.prompt_tokens, "output_tokens": said.reply_tokens},
    }


def _gemini(said):
    content = {"role": "model", "parts": [] if said.ending == "refusal" else [{"text": said.text}]}
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[said.ending]
    usage = {"promptTokenCount": said.prompt_tokens, "candidatesTokenCount": said.reply_tokens - 10}
    usage |= {"thoughtsTokenCount": 10, "totalTokenCount": said.prompt_tokens + said.reply_tokens}
    return {"candidates": [{"content": content, "finishReason": reason}], "usageMetadata": usage}


def _ollama(said):
    ending = {"done": True, "done_reason": said.ending}
    ending |= {"prompt_eval_count": said.prompt_tokens, "eval_count": said.reply_tokens}
    return {"model": "m", "response": said.text, "message": {"role": "assistant", "content": said.text}, **ending}


_FORMATS = {
    "/chat/completions": _openai,
    "/v1/messages": _anthropic,
    ":generateContent": _gemini,
    "/api/generate": _ollama,
    "/api/chat": _ollama,
}


class Providers(ThreadingHTTPServer):
    """A request that breaks one of the `rules` is refused. Any other takes the next of `script`.

    That is a text, or a dict: a `status` with its `body`; or a `text` with the `tokens` that it needs, the
    `prompt_tokens` that were read, or an `ending`; or `drip`, for a reply that never ends.
    """

    def __init__(self, rules=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.rules, self.script, self.requests, self.refusals = rules, [], [], []
        self.fallback = {"status": 404, "body": {}}
        """The reply on a path of no known format."""
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def bodies(self):
        return [json.loads(each["body"]) for each in self.requests]

    def error(self, status, message, **more):
        """In a shape that all the clients read."""
        body = {"type": "error", "error": {"type": "error", "code": status, "message": message}}
        return {"status": status, "body": body, **more}

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        self.server.requests.append({"path": self.path, "headers": str(self.headers), "body": text})
        path = self.path.partition("?")[0]
        write = next((each for ending, each in _FORMATS.items() if path.endswith(ending)), None)
        body = json.loads(text) if write else {}
        reply = self._next_reply(body) if write else self.server.fallback
        if "drip" in reply:
            self._drip()
        elif "status" not in reply:
            self._send(200, write(_said(reply, reply_limit(body))), {})
        elif write is _ollama:
            self._send(reply["status"], {"error": reply["body"]["error"]["message"]}, reply.get("headers", {}))
        else:
            self._send(reply["status"], reply["body"], reply.get("headers", {}))

    def _next_reply(self, body):
        if refusal := next(filter(None, (rule(body) for rule in self.server.rules)), None):
            self.server.refusals.append(refusal)
            return self.server.error(400, refusal)
        reply = self.server.script.pop(0) if self.server.script else self.server.error(404, "The script has ended.")
        return {"text": reply} if isinstance(reply, str) else reply

    def _send(self, status, body, headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def _drip(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            while not self.server.closed.wait(0.05):
                self.wfile.write(b" ")

    def do_GET(self):
        self.do_POST()

    def do_CONNECT(self):
        self.do_POST()

    def log_message(self, *_):
        pass


def _said(reply, limit):
    needed, prompt = reply.get("tokens", 30), reply.get("prompt_tokens", 70)
    if limit and needed > limit:
        return Said(reply["text"][:-9], "length", prompt, limit)
    return Said(reply["text"], reply.get("ending", "stop"), prompt, needed)
