"""A provider on loopback for the real Claude Code and Codex. It has them run shell commands, and then says a line."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, REPLY_TOKENS = 20_000, 100
LAST_WORDS = "Kept a set of the items seen."


class AgentProvider:
    def __init__(self):
        self.commands = []
        self.requests = []
        """Those for a turn, as opposed to a title or a count of tokens."""
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def next_command(self, request):
        self.requests.append(request)
        return self.commands.pop(0) if self.commands else None


def _message_events(command, number, model):
    """Anthropic's Messages API."""
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    end = {"stop_reason": "tool_use" if command else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": REPLY_TOKENS}},
        {"type": "message_stop"},
    ]


def _response_events(command, number):
    """OpenAI's Responses API."""
    if command:
        arguments = json.dumps({"cmd": command, "yield_time_ms": 30_000})
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command", "arguments": arguments}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": REPLY_TOKENS, "total_tokens": PROMPT_TOKENS + REPLY_TOKENS}
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider, path = self.server.provider, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if path not in ("/v1/messages", "/v1/responses"):
            self.send_error(404)
            return
        request = json.loads(body) | {"headers": dict(self.headers)}
        command = provider.next_command(request) if request.get("tools") else None
        number = len(provider.requests)
        if path == "/v1/messages":
            events = _message_events(command, number, request["model"])
        else:
            events = _response_events(command, number)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
