"""Switches recording and clears the store. Each change is itself recorded, so that a gap has an explanation."""

import json
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from otel_observe._version import __version__
from otel_observe.hooks import store, switch
from otel_observe.model.errors import ObserveError, UsageError

DEFAULT_DURATION = "4h"
LONGEST_SECONDS = 24 * 3600
_ENDLESS = ("forever", "never", "always")


def parse_duration(text: str) -> int | None:
    """Seconds, or None for no end."""
    word = text.strip().lower()
    if word in _ENDLESS:
        return None
    found = re.fullmatch(r"(?:([0-9]{1,9})h)?(?:([0-9]{1,9})m)?", word + "h" if word.isdigit() else word)
    if not found or not (seconds := int(found[1] or 0) * 3600 + int(found[2] or 0) * 60):
        raise UsageError(
            f"{text!r} is not a duration: give hours (4, 4h), minutes (90m), both (1h30m) or forever"
        )
    return seconds


def turn_on(seconds: int | None, project: str) -> switch.Switch:
    state = switch.Switch(0 if seconds is None else int(time.time()) + min(seconds, LONGEST_SECONDS), project)
    with _explained():
        store.write(_own_record("enabled", scope="project" if project else "user") | {"project": project})
    switch.write(state)
    return state


def turn_off() -> None:
    was_set = switch.read() is not None
    switch.remove()
    if was_set:
        with _explained():
            store.write(_own_record("disabled"))


def count_records() -> int:
    if not Path(store.path()).exists():
        return 0
    with _explained(), closing(store.connect()) as db:
        return int(db.execute("SELECT count(*) FROM records").fetchone()[0])


def clear() -> int:
    """How many records were removed. A store that is damaged is replaced."""
    if not Path(store.path()).exists():
        return 0
    with _explained():
        try:
            return _empty()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_NOTADB,
            ):
                raise
        for suffix in ("", "-wal", "-shm"):
            Path(store.path() + suffix).unlink(missing_ok=True)
        return _empty()


def _empty() -> int:
    with closing(store.connect()) as db:
        db.execute("BEGIN IMMEDIATE")
        removed = db.execute("DELETE FROM records").rowcount
        store.append(db, _own_record("cleared", count=str(removed)))
        db.execute("COMMIT")
        # Queries must not linger in free pages.
        db.execute("VACUUM")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return removed


def _own_record(event: str, **fields: str) -> dict[str, object]:
    values = {"source": "hook", "component": store.OWN_COMPONENT, "event": event, "version": __version__}
    return {**values, "fields": json.dumps(fields)}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        advice = "`otel-observe hooks clear` replaces a damaged store"
        raise ObserveError(f"{store.path()}: {error} ({advice})") from error
