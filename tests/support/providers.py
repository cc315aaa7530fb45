"""A loopback server that speaks the wire format of OpenAI, Anthropic, Gemini or Ollama, by the path that is asked."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _openai(text, cut):
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": "length" if cut else "stop"}
    usage = {"prompt_tokens": 70, "completion_tokens": 30, "total_tokens": 100}
    return {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}


def _anthropic(text, cut):
    content = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}, {"type": "text", "text": text}]
    ending = {"stop_reason": "max_tokens" if cut else "end_turn", "usage": {"input_tokens": 70, "output_tokens": 30}}
    return {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": content, **ending}


def _gemini(text, cut):
    content = {"role": "model", "parts": [{"text": text}]}
    usage = {"promptTokenCount": 70, "candidatesTokenCount": 20, "thoughtsTokenCount": 10, "totalTokenCount": 100}
    return {
        "candidates": [{"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP"}],
        "usageMetadata": usage,
    }


def _ollama(text, cut):
    ending = {"done": True, "done_reason": "length" if cut else "stop"}
    ending |= {"prompt_eval_count": 70, "eval_count": cut or 30}
    return {"model": "m", "response": text, "message": {"role": "assistant", "content": text}, **ending}


_FORMATS = {
    "/chat/completions": _openai,
    "/v1/messages": _anthropic,
    ":generateContent": _gemini,
    "/api/generate": _ollama,
    "/api/chat": _ollama,
}


class Providers(ThreadingHTTPServer):
    """Each request takes the next of `script`: a text, a dict with the tokens at which it is `cut`, or a `status`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        self.server.requests.append({"path": self.path, "headers": str(self.headers), "body": body})
        write = next((each for ending, each in _FORMATS.items() if self.path.endswith(ending)), None)
        reply = self.server.script.pop(0) if write and self.server.script else {"status": 404, "body": {}}
        reply = {"text": reply} if isinstance(reply, str) else reply
        data = json.dumps(reply["body"] if "status" in reply else write(reply["text"], reply.get("cut"))).encode()
        self.send_response(reply.get("status", 200))
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **reply.get("headers", {})}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.do_POST()

    def do_CONNECT(self):
        self.do_POST()

    def log_message(self, *_):
        pass
