"""Learns a hook's session from its standard input, and leaves the hook all of that input."""

import _thread
import os
import select
import stat

HEAD_BYTES = 4096
# Agents write the payload as they start the hook, so it is there long before Python is.
WAIT_SECONDS = 0.02


def peek() -> tuple[bytes, int | None]:
    """The start of the input, and the descriptor that the hook must read in its place, if any."""
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        return os.pread(0, HEAD_BYTES, os.lseek(0, 0, os.SEEK_CUR)), None
    if not (stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode)) or not select.select([0], [], [], WAIT_SECONDS)[0]:
        return b"", None
    if stat.S_ISSOCK(mode):
        import _socket

        connection = _socket.socket(fileno=os.dup(0))
        try:
            return connection.recv(HEAD_BYTES, _socket.MSG_PEEK), None
        finally:
            connection.close()
    # A pipe cannot be read without taking from it. Nothing is taken until the relay is sure to run.
    reading, writing = os.pipe()
    taken: list[bytes] = []
    ready = _thread.allocate_lock()
    ready.acquire()
    _thread.start_new_thread(_relay, (taken, ready, writing))
    ready.acquire()
    return b"".join(taken), reading


def _relay(taken: list[bytes], ready: _thread.LockType, writing: int) -> None:
    try:
        try:
            data = os.read(0, 1 << 16)
            taken.append(data[:HEAD_BYTES])
        finally:
            ready.release()
        while data:
            data = data[os.write(writing, data) :]
            if not data:
                select.select([0], [], [])
                data = os.read(0, 1 << 16)
    except OSError:
        pass  # The hook has stopped reading.
    finally:
        os.close(writing)


def session_in(head: bytes) -> str:
    """The payload's own `session_id`. One in a nested object is tool input."""
    top = head.lstrip().removeprefix(b"{").partition(b"{")[0]
    parts = top.partition(b'"session_id"')[2].split(b'"', 2)
    is_id = len(parts) > 2 and parts[0].strip() == b":" and parts[1].translate(None, b"-_.:").isalnum()
    return parts[1][:200].decode() if is_id else ""
