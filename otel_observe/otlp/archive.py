"""A folder of OTLP/JSON Lines, one file a signal, that is only ever added to."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from google.protobuf.message import Message

from otel_observe.otlp.delivery import NotDelivered
from otel_observe.otlp.json_codec import to_json
from otel_observe.otlp.signals import Signal


class Archive:
    """A Sink. A request is on disk when `send` returns. Several processes may share a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, signal: Signal) -> Path:
        return self.folder / f"{signal.label}.jsonl"

    def describe(self, signal: Signal) -> str:
        return str(self.path(signal))

    def send(self, signal: Signal, request: Message) -> None:
        line = to_json(request) + b"\n"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileIO(self.path(signal), "a+") as file, _locked(file):
                if _append(file, line) == 0:
                    _sync_folder(self.folder)
        except OSError as error:
            cause = (
                f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
            )
            raise NotDelivered(f"cannot write {self.path(signal)}: {cause}", unreachable=True) from None

    def close(self) -> None:
        """No file stays open between requests, so one may be moved away at any time."""


def _append(file: FileIO, line: bytes) -> int:
    """Adds the whole line or nothing, and returns the size that the file had."""
    size = file.seek(0, os.SEEK_END)
    if size:
        file.seek(size - 1)
        if file.read(1) != b"\n":  # torn by a crash
            line = b"\n" + line
    try:
        rest = memoryview(line)
        while rest:
            rest = rest[file.write(rest) :]
        os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):
            file.truncate(size)
        raise
    return size


def _sync_folder(folder: Path) -> None:
    """Makes a new file's name durable, where the system allows a folder to be opened."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _locked(file: FileIO) -> Iterator[None]:
    if sys.platform == "win32":
        import msvcrt

        # Windows locks keep readers out too, so the locked byte lies far past the data.
        file.seek(1 << 40)
        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
        try:
            yield
        finally:
            file.seek(1 << 40)
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)
