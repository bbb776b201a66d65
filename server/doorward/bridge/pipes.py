"""The bridge's stdin and stdout, which a parent may have left non-blocking."""

import os
import select
import threading
from collections.abc import Iterator

_STDIN, _STDOUT = 0, 1
_CHUNK_BYTES = 65536
_LONGEST_LINE = 2 * 1024 * 1024  # the daemon refuses a message of half this size
_writing = threading.Lock()


def input_lines() -> Iterator[bytes]:
    """A line that is too long loses its middle. Its two ends are enough for the daemon to refuse it by its id."""
    unfinished = bytearray()
    while chunk := _read_chunk():
        *line_ends, rest = chunk.split(b"\n")
        for line_end in line_ends:
            yield bytes(unfinished) + line_end + b"\n"
            unfinished.clear()
        unfinished += rest
        del unfinished[_LONGEST_LINE:-_CHUNK_BYTES]
    if unfinished:
        yield bytes(unfinished) + b"\n"


def write_output(line: bytes) -> None:
    """Waits while the client is not reading. Does nothing once it is gone."""
    rest = memoryview(line)
    with _writing:
        while rest:
            try:
                rest = rest[os.write(_STDOUT, rest) :]
            except BlockingIOError:
                select.select([], [_STDOUT], [])
            except ConnectionError:
                return


def wait_until_output_closes() -> bool:
    """False if this system cannot tell for this kind of file."""
    closed = select.POLLERR | select.POLLHUP
    watcher = select.poll()
    watcher.register(_STDOUT, closed)
    return any(events & closed for _, events in watcher.poll())


def _read_chunk() -> bytes:
    try:
        select.select([_STDIN], [], [])
        return os.read(_STDIN, _CHUNK_BYTES)
    except OSError:
        return b""
