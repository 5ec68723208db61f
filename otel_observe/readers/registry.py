"""Every format that can be read, and how a file's format is told from its content."""

from otel_observe.readers import claude_code, codex, trace_file
from otel_observe.readers.contract import Reader

# The first to recognise a record has the file. Trace files are the loosest shape, so they come last.
READERS: tuple[Reader, ...] = (
    claude_code.READER,
    codex.READER,
    trace_file.READER,
)
