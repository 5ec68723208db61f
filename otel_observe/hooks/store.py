"""Writes the record store: one SQLite file that many hooks share."""

from __future__ import annotations

import os
import time

from otel_observe.hooks import switch

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
else:
    # The public module also loads datetime, which takes longer than the write.
    import _sqlite3 as sqlite3

FORMAT_VERSION = 1
KEPT_NS = 60 * 86_400 * 10**9
# How long a hook waits for its turn before it gives up the record.
BUSY_SECONDS = 10
MAX_VALUE, MAX_QUERY = 200, 2000
# The component under which switching and clearing are recorded.
OWN_COMPONENT = "otel-observe"

COLUMNS = (
    *("id", "time_ns", "source", "component", "event", "version", "project", "session"),
    *("script", "file", "duration_ms", "exit_code", "fields"),
)
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
  id TEXT NOT NULL, time_ns INTEGER NOT NULL, source TEXT NOT NULL, component TEXT NOT NULL,
  event TEXT NOT NULL, version TEXT, project TEXT, session TEXT, script TEXT, file TEXT,
  duration_ms REAL, exit_code INTEGER, fields TEXT
);
CREATE INDEX IF NOT EXISTS records_by_time ON records (time_ns);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_INSERT = f"INSERT INTO records VALUES ({', '.join('?' * len(COLUMNS))})"


def path() -> str:
    return os.path.join(switch.folder(), "hooks.db")


def connect() -> sqlite3.Connection:
    if not os.path.exists(path()):
        _create()
    db = sqlite3.connect(path(), timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        (version,) = _patiently(db, "PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise sqlite3.DatabaseError("a newer otel-observe wrote it")
        # A hook must not wait for the disk. Only a power cut can then harm the file, and `clear` mends that.
        db.execute("PRAGMA synchronous = OFF")
        if version < FORMAT_VERSION:
            _patiently(db, "PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _create() -> None:
    os.makedirs(switch.folder(), mode=0o700, exist_ok=True)
    try:
        # SQLite gives its side files the mode of this one.
        os.close(os.open(path(), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        return


def _patiently(db: sqlite3.Connection, statement: str) -> sqlite3.Cursor:
    """SQLite does not wait by itself while another process changes the journal mode."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return db.execute(statement)
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def append(db: sqlite3.Connection, values: dict[str, object]) -> None:
    now = time.time_ns()
    row = {"id": os.urandom(8).hex(), "time_ns": now, **values}
    db.execute(_INSERT, [_storable(row.get(column)) for column in COLUMNS])
    if db.execute("SELECT min(time_ns) FROM records").fetchone()[0] < now - KEPT_NS:
        db.execute("DELETE FROM records WHERE time_ns < ?", (now - KEPT_NS,))


def write(values: dict[str, object]) -> None:
    db = connect()
    try:
        append(db, values)
    finally:
        db.close()


def _storable(value: object) -> object:
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
