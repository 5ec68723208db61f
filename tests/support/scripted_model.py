"""A model on loopback that says what a test tells it to, in the protocols of Claude Code and of Codex.

    with ScriptedModel([Shell("make test"), Say("Done.")]) as model:
        ...  # point an agent at model.url

A script is a list of replies, given out in order, or a function from a `Request` to a reply.
"""

import json
import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Say:
    """Text, which ends the turn."""

    text: str


@dataclass(frozen=True)
class Call:
    """A call of one of the agent's own tools. Text as `input` is for free-form tools, like Codex's apply_patch."""

    tool: str
    input: dict | str


@dataclass(frozen=True)
class Shell:
    """A command, through whichever shell tool the agent has."""

    command: str


@dataclass(frozen=True)
class Refuse:
    """An HTTP error, which fails the agent's run."""

    status: int = 400


@dataclass(frozen=True)
class Hang:
    """No answer until the model is closed."""


@dataclass(frozen=True)
class Request:
    # "claude-code" or "codex", by the protocol. Copilot CLI speaks the first.
    agent: str
    body: dict

    @property
    def text(self):
        """Every string that the model was sent, decoded."""
        return "\n".join(_strings(self.body))

    @property
    def results(self):
        """How many tool results the conversation holds: a script's place in it, whatever ran before."""
        if self.agent == "codex":
            return sum(item.get("type", "").endswith("_call_output") for item in self.body["input"])
        blocks = [b for m in self.body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return sum(block["type"] == "tool_result" for block in blocks)


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


class ScriptedModel:
    def __init__(self, script=()):
        self.requests = []
        # The paths of all other requests, such as telemetry that was pointed here.
        self.other_paths = []
        self.closed = threading.Event()
        self.play(script)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def play(self, script):
        """Replace the script. A list that has run out says "Done."."""
        replies = None if callable(script) else iter(script)
        self.reply_to = script if callable(script) else lambda _request: next(replies, Say("Done."))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        agent = {"/v1/messages": "claude-code", "/v1/responses": "codex"}.get(self.path.partition("?")[0])
        if agent is None:
            model.other_paths.append(self.path)
            return self._send(404, "application/json", "{}")
        request = Request(agent, json.loads(body))
        model.requests.append(request)
        reply = model.reply_to(request)
        if isinstance(reply, Hang):
            return model.closed.wait()
        if isinstance(reply, Refuse):
            error = {
                "type": "error",
                "error": {"type": "invalid_request_error", "message": "scripted refusal"},
            }
            return self._send(reply.status, "application/json", json.dumps(error))
        events = _responses_events(reply) if agent == "codex" else _messages_events(reply, request.body)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, content_type, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _new_id(prefix):
    # Readers take a vendor's ids to be unique across sessions, so counting from 1 would merge runs.
    return f"{prefix}_{secrets.token_hex(12)}"


def _messages_events(reply, body):
    model = body["model"]
    if isinstance(reply, Shell):
        is_copilot = any(tool.get("name") == "bash" for tool in body.get("tools", ()))
        reply = Call("bash" if is_copilot else "Bash", {"command": reply.command, "description": "Run it"})
    if isinstance(reply, Say):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    else:
        block = {"type": "tool_use", "id": _new_id("toolu"), "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}
    message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": model, "content": []}
    stop_reason = "end_turn" if isinstance(reply, Say) else "tool_use"
    return [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 100, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def _responses_events(reply):
    if isinstance(reply, Shell):
        reply = Call("exec_command", {"cmd": reply.command, "login": False})
    if isinstance(reply, Say):
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "role": "assistant", "id": _new_id("msg"), "content": content}
    else:
        item = {"call_id": _new_id("call"), "name": reply.tool}
        if isinstance(reply.input, str):
            item |= {"type": "custom_tool_call", "input": reply.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.input)}
    response = {"id": _new_id("resp")}
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
