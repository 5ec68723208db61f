"""Claude Code 1.x and 2.x: one JSON record a line, with subagents inline or in files of their own."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from otel_observe.model.steps import Outcome
from otel_observe.readers import claude_code_tools as tools
from otel_observe.readers.claude_code_lineage import adopt_parent, origin_of
from otel_observe.readers.claude_code_records import AGENT, LINES, SYNTHETIC, Block, Line, Message, Usage
from otel_observe.readers.claude_code_tasks import NOTIFICATION, STARTED, BackgroundTasks
from otel_observe.readers.contract import Glance, Reader, Record, number_at, text_at, text_of
from otel_observe.readers.recording import MAIN_LANE, Call, Recording, ShellFor, Tokens, is_unique_id
from otel_observe.readers.rough_json import decode
from otel_observe.readers.source import BadRecordError, Fate, Source, Unknown
from otel_observe.readers.times import parse_time

SKIPPED_TYPES = {
    # These repeat calls and messages that have records of their own.
    **dict.fromkeys(("api-request-blob", "call-started", "progress", "tools-used"), "copy of another record"),
    **dict.fromkeys(
        "agent-color agent-name agent-setting ai-title api-request api-request-route api-request-shape "
        "atis-latch attribution-snapshot cost-state custom-title file-history-delta file-history-snapshot "
        "last-prompt mode permission-mode pr-link summary system tag worktree-state".split(),
        "bookkeeping",
    ),
}
NOTICE_TYPES = ("attachment", "queue-operation")
_WHOLE_NUMBERS = frozenset({int, type(None)})
_details = msgspec.json.Decoder(tools.Details | str | list[msgspec.Raw] | None, strict=False)
_anything = msgspec.json.Decoder()


class _Conversation:
    """The records of one session in one file."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        # By record uuid. In 1.x only the chain of parents tells one inline subagent from another.
        self.lanes: dict[str, str] = {}
        self.latest: dict[str, int | None] = {}
        self.replies: dict[str, Call] = {}
        self.called: set[tuple[str, str]] = set()
        # A queue an id, as copies made by other tools give many calls the same one.
        self.waiting: defaultdict[str, deque[tuple[Call, tools.ToolInput | None]]] = defaultdict(deque)
        self.tasks = BackgroundTasks()
        self.setting: tuple[str | None, ...] = ()

    def message(self, line: Line, message: Message) -> Fate:
        if line.uuid in self.lanes and is_unique_id(line.uuid):
            return "copy of another record"
        time = parse_time(line.timestamp)
        self.follow(line, time)
        blocks = message.content if isinstance(message.content, list) else []
        if line.type == "assistant":
            fate = self.assistant(line, message, blocks, time)
        else:
            fate = self.user(line, message, blocks, time)
        self.latest[self.recording.lane] = time
        return fate

    def follow(self, line: Line, time: int | None) -> None:
        recording = self.recording
        recording.lane = self.lane_of(line)
        recording.saw_time(time)
        if recording.lane == MAIN_LANE:
            recording.is_subagent = False
        setting = (line.cwd, line.git_branch, line.version)
        if setting == self.setting:
            return
        self.setting = setting
        recording.version = recording.version or line.version or ""
        if line.cwd:
            recording.current_cwd = line.cwd
            if not recording.cwd:
                recording.cwd, recording.branch = line.cwd, line.git_branch or ""
            if line.git_branch:
                recording.branches.setdefault(line.cwd, line.git_branch)

    def lane_of(self, line: Line) -> str:
        lane = MAIN_LANE
        if line.is_sidechain or line.agent_id:
            lane = line.agent_id or self.lanes.get(line.parent_uuid or "") or line.uuid or "sidechain"
        if line.uuid:
            self.lanes[line.uuid] = lane
        return lane

    def assistant(self, line: Line, message: Message, blocks: list[Block], time: int | None) -> Fate:
        recording = self.recording
        if line.is_api_error_message:
            recording.error(_text(message), time)
            return None
        if message.model == SYNTHETIC:
            return "message text"
        if recording.origin is None and recording.lane == MAIN_LANE:
            recording.origin = origin_of(line, message)
        recording.model = message.model or recording.model
        # One reply spans several records, each with the usage so far: keep the last, never the sum.
        reply = self.replies.get(message.id or "")
        if reply is None or (not is_unique_id(message.id or "") and self.was_answered(reply)):
            start = self.latest.get(recording.lane) or time
            reply = recording.reply(message.id or "", start, time, _tokens(message.usage))
            if message.id:
                self.replies[message.id] = reply
        else:
            reply.end, reply.tokens = time, _tokens(message.usage) or reply.tokens
        for block in blocks:
            if block.type == "tool_use":
                self.tool_use(block, reply, time)
        return None

    def was_answered(self, reply: Call) -> bool:
        """Whether a made-up reply id that comes again starts a new reply."""
        return "REDACTED" in reply.call_id and self.latest.get(reply.lane) != reply.end

    def tool_use(self, block: Block, reply: Call, time: int | None) -> None:
        call_id = block.id or ""
        identity = ("" if is_unique_id(call_id) else reply.key, call_id)
        if identity in self.called and call_id and "REDACTED" not in call_id:
            return
        self.called.add(identity)
        call = self.recording.call(block.name or "unknown", call_id, time)
        asked = tools.read_input(block.input) if block.name in tools.TOOLS_WITH_INPUT else None
        tools.describe(call, asked or tools.ToolInput())
        self.waiting[call_id].append((call, asked))

    def user(self, line: Line, message: Message, blocks: list[Block], time: int | None) -> Fate:
        results = [block for block in blocks if block.type == "tool_result"]
        if not results:
            text = _text(message)
            return (
                None if text.startswith(NOTIFICATION) and self.tasks.notified(text, time) else "message text"
            )
        fate: Fate = "result without a call"
        for block in results:
            if queue := self.waiting.get(block.tool_use_id or ""):
                call, asked = queue.popleft()
                if not queue:
                    del self.waiting[call.call_id]
                self.result(call, asked, line, block, time)
                fate = None
        return fate

    def result(
        self, call: Call, asked: tools.ToolInput | None, line: Line, block: Block, time: int | None
    ) -> None:
        if block.is_error:
            decision = text_at(decode(line.permission_decision, _anything), "decision")
            denied = bool(line.tool_denial_kind) or decision in ("reject", "deny")
            summary = text_of(decode(line.tool_use_result, _anything))
            tools.end_in_error(call, time, _output(block), summary, denied=denied, version=line.version or "")
        elif call.command:
            self.command_result(call, _output(block), _details_of(line), time)
        else:
            call.ended(time, Outcome.OK)
            if call.name in tools.READ_TOOLS or call.name in tools.EDIT_TOOLS:
                tools.complete_access(call, asked, _details_of(line))
            if asked:
                self.news_of_task(call, asked, block, time)

    def command_result(self, call: Call, output: str, details: tools.Details, time: int | None) -> None:
        started = STARTED.match(output)
        if task_id := details.backgroundTaskId or (started and started[1]):
            self.tasks.start(task_id, call)
        elif details.interrupted:
            call.ended(time, Outcome.INTERRUPTED)
        else:
            # An exit that Claude Code tolerates is no error and has no number. Our own rule judges it.
            call.exited(time, None, output, nonzero=bool(details.returnCodeInterpretation))

    def news_of_task(self, call: Call, asked: tools.ToolInput, block: Block, time: int | None) -> None:
        if call.name in tools.POLL_TOOLS:
            self.tasks.polled(asked.task, _output(block), time)
        elif call.name in tools.STOP_TOOLS:
            self.tasks.stopped(asked.task, time)
        elif call.name in tools.READ_TOOLS and (task_id := self.tasks.owner_of(asked.path)):
            self.tasks.output_shown(task_id, _output(block), time)

    def notice(self, line: Line) -> Fate:
        raw = line.attachment if line.type == "attachment" else line.content
        if NOTIFICATION.encode() not in bytes(raw):
            return "bookkeeping"
        value = decode(raw, _anything)
        text = text_of(value.get("prompt") if isinstance(value, dict) else value)
        is_news = text.startswith(NOTIFICATION) and self.tasks.notified(text, parse_time(line.timestamp))
        return None if is_news else "bookkeeping"


class _Transcript:
    def __init__(self, source: Source, shell_for: ShellFor) -> None:
        self.source = source
        self.shell_for = shell_for
        self.by_id: dict[str, _Conversation] = {}
        self.current: _Conversation | None = None

    def record(self, line: Line) -> Fate:
        if line.type in ("assistant", "user"):
            if line.message is None:
                raise BadRecordError(f"{line.type} record has no message")
            return self.conversation(line).message(line, line.message)
        if self.current is not None:
            # Any record can be a link in the chain of parents.
            self.current.lane_of(line)
            if line.type in NOTICE_TYPES:
                return self.current.notice(line)
        return SKIPPED_TYPES.get(line.type) or _skip({"type": line.type})

    def conversation(self, line: Line) -> _Conversation:
        current = self.current
        if current is not None and line.session_id in (None, current.recording.session_id):
            return current
        session_id = line.session_id or self.source.path.name.partition(".")[0]
        if session_id not in self.by_id:
            # A resumed file goes on from its copied records under a new id; files joined by `cat` do not.
            if current is not None and line.parent_uuid in current.lanes:
                self.by_id[session_id] = current
            else:
                recording = Recording(
                    AGENT, session_id, self.shell_for, self.source.modified_ns, is_subagent=True
                )
                self.by_id[session_id] = _Conversation(recording)
        self.current = self.by_id[session_id]
        return self.current


def _skip(record: Record) -> Fate:
    kind = text_at(record, "type")
    if kind in ("assistant", "user"):
        return None
    return "bookkeeping" if kind in NOTICE_TYPES else SKIPPED_TYPES.get(kind) or Unknown(kind or "no type")


def _text(message: Message) -> str:
    if isinstance(message.content, list):
        return text_of([decode(block.text, _anything) for block in message.content])
    return message.content or ""


def _output(block: Block) -> str:
    return text_of(decode(block.content, _anything))


def _details_of(line: Line) -> tools.Details:
    try:
        details = decode(line.tool_use_result, _details)
    except msgspec.ValidationError:
        details = None
    return details if isinstance(details, tools.Details) else tools.Details()


def _tokens(usage: Usage | None) -> Tokens | None:
    if usage is None:
        return None
    counts = msgspec.structs.astuple(usage)
    if not _WHOLE_NUMBERS.issuperset(map(type, counts)):
        counts = tuple(map(number_at, counts))
    uncached, output, read, written = counts
    return Tokens(
        None if uncached is None else uncached + (read or 0) + (written or 0), output, read, written
    )


def _read(source: Source, shell_for: ShellFor) -> Iterator[Recording]:
    transcript = _Transcript(source, shell_for)
    source.feed(LINES, transcript.record, misfit=_skip)
    for conversation in dict.fromkeys(transcript.by_id.values()):
        if conversation.recording.is_subagent:
            adopt_parent(conversation.recording, source.path.absolute())
        yield conversation.recording


def _recognise(record: Record) -> Glance | None:
    if record.get("type") in ("assistant", "user") and "sessionId" in record and "message" in record:
        return Glance(text_at(record, "sessionId"), text_at(record, "cwd"), text_at(record, "gitBranch"))
    return None


def _folders(home: Path, environ: Mapping[str, str]) -> list[Path]:
    if override := environ.get("CLAUDE_CONFIG_DIR"):
        return [Path(override) / "projects"]
    return [
        home / ".claude" / "projects",
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "claude" / "projects",
    ]


def is_bookkeeping(record: Record) -> bool:
    """Claude Code leaves many files that hold nothing else."""
    kind = text_at(record, "type")
    return kind in SKIPPED_TYPES or kind in NOTICE_TYPES


READER = Reader(AGENT, _recognise, _read, checked_version="2.1.358", folders=_folders)
