"""Every format that can be read, and how a file's format is told from its content."""

from otel_observe.readers import (
    agentminutes,
    antigravity,
    atif,
    claude_code,
    codex,
    copilot_cli,
    gemini_cli,
    mini_swe_agent,
    opencode,
    openhands,
    swe_agent,
    trace_file,
)
from otel_observe.readers.contract import Reader

# The first to recognise a record has the file. Trace files are the loosest shape, so they come last.
READERS: tuple[Reader, ...] = (
    claude_code.READER,
    codex.READER,
    gemini_cli.READER,
    copilot_cli.READER,
    opencode.READER,
    antigravity.READER,
    atif.READER,
    swe_agent.READER,
    mini_swe_agent.READER,
    openhands.READER,
    agentminutes.READER,
    trace_file.READER,
)
