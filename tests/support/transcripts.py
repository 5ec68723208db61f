"""Small hand-driven transcripts for tests."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 2, 1, 9, tzinfo=UTC)


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_trace(path, events, **header):
    """Events ten seconds apart, unless they have a time."""
    timed = [{"ts": at(10 * position), **event} for position, event in enumerate(events)]
    return write_lines(
        path, [{"agent": "bot", "session_id": path.stem, "repo": "shop", **header, "events": timed}]
    )


def read_of(path, **more):
    return {"type": "file_read", "path": path, **more}


def write_of(path, **more):
    return {"type": "file_write", "path": path, **more}


def run_of(command, exit_code=0, **more):
    return {"type": "command_run", "command": command, "exit_code": exit_code, **more}


class Claude:
    """A Claude Code transcript, one second a record."""

    def __init__(self, session="s1", cwd="/home/dev/shop", start=0, **common):
        self.session, self.cwd, self.clock = session, cwd, start
        self.common = {"version": "2.1.200", "gitBranch": "main", **common}
        self.records = []

    def id(self, kind):
        return f"{kind}_{self.session}{self.common.get('agentId', '')}_{len(self.records):016}"

    def add(self, kind, content, message=None, **more):
        self.clock += 1
        parent = self.records[-1].get("uuid") if self.records else None
        self.records.append(
            {
                "parentUuid": parent,
                "uuid": self.id("uuid"),
                "sessionId": self.session,
                "cwd": self.cwd,
                "timestamp": at(self.clock),
                "type": kind,
                "message": {"role": kind, "content": content, **(message or {})},
                **self.common,
                **more,
            }
        )
        return self

    def ask(self, tool, given, call_id=None, **message):
        call_id = call_id or self.id("toolu")
        block = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
        self.add("assistant", [block], {"id": self.id("msg"), "model": "m", **message})
        return call_id

    def answer(self, call_id, text="", error=False, details=None, **more):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": error}
        return self.add("user", [block], toolUseResult=details, **more)

    def call(self, tool, given, text="", **result):
        return self.answer(self.ask(tool, given), text, **result)

    def bash(self, command, text="", code=0, **result):
        text = f"Exit code {code}\n{text}" if code else text
        return self.call("Bash", {"command": command}, text, **({"error": bool(code)} | result))

    def path(self, path):
        return path if path.startswith("/") or ":" in path else f"{self.cwd}/{path}"

    def read(self, path, **given):
        return self.call("Read", {"file_path": self.path(path), **given})

    def edit(self, path, old="a", new="b", **result):
        return self.call(
            "Edit", {"file_path": self.path(path), "old_string": old, "new_string": new}, **result
        )

    def write(self, path):
        return write_lines(path, self.records)
