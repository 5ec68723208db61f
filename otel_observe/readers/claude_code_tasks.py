"""Claude Code's background commands, whose status and output arrive in later records, or never."""

import re
from dataclasses import dataclass

from otel_observe.model.steps import Outcome
from otel_observe.readers.recording import Call

NOTIFICATION = "<task-notification>"
STARTED = re.compile(
    r"Command (?:running in background with ID: |was manually backgrounded by user with ID: "
    r"|[^\n]{0,80}moved to the background[^\n]{0,10}ID: )(\w+)"
)

_STOPPED = ("killed", "stopped", "cancelled")
_OUTPUT_FILE = re.compile(r"[/\\]tasks[/\\](\w+)\.output$")
_LINE_NUMBER = re.compile(r"(?m)^ *\d+[\t→]")
_SUMMARY_CODE = re.compile(r"exit code:? (-?\d{1,10})\)?[^\d<]*</summary>")
_KEPT_OUTPUT = 200_000


@dataclass
class _Task:
    call: Call
    exit_code: int | None = None
    nonzero: bool | None = None
    output: str | None = None


class BackgroundTasks:
    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}

    def start(self, task_id: str, call: Call) -> None:
        self._tasks[task_id] = _Task(call)

    def notified(self, text: str, time: int | None) -> bool:
        """Whether the text was about one of these commands."""
        known = False
        for notice in text.split(NOTIFICATION)[1:]:
            if task := self._tasks.get(_tag(notice, "task-id")):
                known = True
                code = _SUMMARY_CODE.search(notice)
                self._update(task, time, _tag(notice, "status"), code[1] if code else "")
        return known

    def polled(self, task_id: str, text: str, time: int | None) -> None:
        if task := self._tasks.get(task_id):
            header, *body = re.split(r"<(?:output|stdout|stderr)>", text, maxsplit=1)
            task.output = ((task.output or "") + "".join(body))[-_KEPT_OUTPUT:]
            self._update(task, time, _tag(header, "status"), _tag(header, "exit_code"))

    def stopped(self, task_id: str, time: int | None) -> None:
        if task := self._tasks.get(task_id):
            self._update(task, time, _STOPPED[0], "")

    def owner_of(self, path: str) -> str | None:
        """The task whose output file this is."""
        found = _OUTPUT_FILE.search(path) if self._tasks else None
        return found[1] if found and found[1] in self._tasks else None

    def output_shown(self, task_id: str, text: str, time: int | None) -> None:
        task = self._tasks[task_id]
        task.output = _LINE_NUMBER.sub("", text[-_KEPT_OUTPUT:])
        self._update(task, time, "", "")

    def _update(self, task: _Task, time: int | None, status: str, code: str) -> None:
        call = task.call
        if call.outcome is Outcome.UNKNOWN and status in _STOPPED:
            call.ended(time, Outcome.INTERRUPTED)
        if call.outcome is Outcome.INTERRUPTED:
            return
        if re.fullmatch(r"-?\d{1,10}", code):
            task.exit_code = int(code)
        if status in ("completed", "failed"):
            task.nonzero = status == "failed"
        if task.exit_code is None and task.nonzero is None:
            return
        earlier_end, earlier = call.end, (call.outcome, call.verdict, call.failure)
        finished = call.finished
        call.exited(time, task.exit_code, task.output, nonzero=task.nonzero)
        # Only news moves the end, by which the later copy of a span wins.
        if earlier == (call.outcome, call.verdict, call.failure):
            call.end = earlier_end
        call.finished = finished or call.finished


def _tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition("<")[0].strip()
