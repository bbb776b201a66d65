"""What one upstream's marks stand for, and what each client last read of its files."""

import asyncio
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from posixpath import basename
from typing import Generic, NamedTuple, TypeVar

from doorward.api.messages import JsonObject
from doorward.redaction import MaskedValue
from doorward.redaction.marks import DetectionKind, tagged_mark
from doorward.sources.upstream.calls.targets import may_be_same_file

T = TypeVar("T")

MOST_SECRETS_OF_A_FILE = 512  # each is searched for in every later result from that file

# In characters. Each client has shares of its own, so it cannot push out another's marks.
_MARKS_OF_A_CLIENT = 16 << 20  # more than the largest result can show
_READS_OF_A_CLIENT = 8 << 20
_SECRETS_OF_ALL_FILES = 4 << 20
_COST_OF_A_VALUE = 256
_COST_OF_A_FILE = 4096


class Meaning(NamedTuple):
    """What a mark stands for."""

    masked: MaskedValue
    file: str | None  # where a secret was read; None for an address or a folder


class LastRead(NamedTuple):
    """A file as one client knows it."""

    tool: str
    arguments: JsonObject  # with `tool`, they repeat the read
    text: str | None  # unmasked; None if it is not known
    masked: Mapping[str, bool]  # each masked text, and whether it is a secret
    has_secrets: bool
    is_whole: bool
    is_own_write: bool = False  # the client has written it since, and `text` is what that left
    max_result_chars: int | None = None  # the client's app may have cut a longer text

    def without_text(self) -> "LastRead | None":
        """For when it may not be of the file that is there now. Only a warning of secrets is then worth keeping."""
        if not self.has_secrets:
            return None
        return self._replace(arguments={}, text=None, is_whole=False, is_own_write=False)


class _BoundedDict(Generic[T]):
    """Forgets what was put longest ago. Safe on any thread."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._entries)

    def get(self, key: str) -> T | None:
        entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def renew(self, key: str) -> bool:
        """As if it had just been put. False if it is not there."""
        with self._lock:
            if key not in self._entries:
                return False
            self._entries.move_to_end(key)
            return True

    def put(self, key: str, value: T, size: int) -> None:
        with self._lock:
            if key in self._entries:
                self._forget(key)
            self._add(key, value, size)
            while self._room < 0:
                self._forget(next(iter(self._entries)))

    def items(self) -> list[tuple[str, T]]:
        with self._lock:
            return [(key, value) for key, (value, _) in self._entries.items()]

    def remove(self, key: str) -> None:
        with self._lock:
            if key in self._entries:
                self._forget(key)

    def _add(self, key: str, value: T, size: int) -> None:
        self._entries[key] = value, size
        self._room -= size

    def _forget(self, key: str) -> None:
        self._room += self._entries.pop(key)[1]


class _BoundedFiles(_BoundedDict[T]):
    """Its keys are paths. They are also kept by file name, so that a look-up does not go through all of them."""

    def __init__(self, room: int) -> None:
        super().__init__(room)
        self._by_name: dict[str, dict[str, T]] = {}

    def for_files(self, files: Iterable[str]) -> list[T]:
        """Under any spelling of their paths. Of one file's entries, the latest is last."""
        wanted = defaultdict(list)
        for file in files:
            wanted[basename(file)].append(file)
        with self._lock:
            alike = [entry for name in wanted for entry in self._by_name.get(name, {}).items()]
        return [value for key, value in alike if any(may_be_same_file(key, file) for file in wanted[basename(key)])]

    def _add(self, key: str, value: T, size: int) -> None:
        super()._add(key, value, size)
        self._by_name.setdefault(basename(key), {})[key] = value

    def _forget(self, key: str) -> None:
        super()._forget(key)
        name = basename(key)
        del self._by_name[name][key]
        if not self._by_name[name]:
            del self._by_name[name]


class MarkMemory:
    def __init__(self) -> None:
        self._marks: dict[str, _BoundedDict[Meaning]] = defaultdict(lambda: _BoundedDict(_MARKS_OF_A_CLIENT))
        self._reads: dict[str, _BoundedFiles[LastRead]] = defaultdict(lambda: _BoundedFiles(_READS_OF_A_CLIENT))
        # Shared by all clients: what was masked for one must not be shown to the next.
        self._secrets: _BoundedFiles[tuple[str, ...]] = _BoundedFiles(_SECRETS_OF_ALL_FILES)
        # The clients of whom a write has matched a masked secret, since the operator last approved such a write.
        # Its card tells the client that it matched. So their later writes to files with secrets all get a card:
        # otherwise a secret could be found one character at a time.
        self.guessers: set[str] = set()
        self.moves = 0  # how many calls have moved files
        # A client's edits and moves are sent one by one, since each is judged by what the one before it left.
        self.turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def meaning(self, client: str, mark: str) -> Meaning | None:
        return self._marks[client].get(mark)

    def has_tag(self, client: str, tag: str) -> bool:
        marks = self._marks[client]
        return bool(marks) and any(marks.get(tagged_mark(kind, tag.lower())) for kind in DetectionKind)

    def add_marks(self, client: str, meanings: Mapping[str, Meaning]) -> None:
        marks = self._marks[client]
        for mark, meaning in meanings.items():
            if not marks.renew(mark):
                marks.put(mark, meaning, _COST_OF_A_VALUE + len(str(meaning.masked.value)) + len(meaning.file or ""))

    def last_read(self, client: str, file: str) -> LastRead | None:
        """A path that only may lead to the same file tells nothing of its text."""
        reads = self._reads[client]
        read = reads.get(file)
        if read is not None:
            return read
        with_secrets = [each for each in reads.for_files([file]) if each.has_secrets]
        return with_secrets[-1].without_text() if with_secrets else None

    def note_read(self, client: str, file: str, read: LastRead) -> None:
        """A read of a part, or of several files at once, does not replace what is known of the whole."""
        if not read.is_whole or read.text is None:
            earlier = self._reads[client].get(file)
            if earlier and earlier.is_whole and earlier.text is not None:
                return
        self.replace_read(client, file, read)

    def replace_read(self, client: str, file: str, read: LastRead) -> None:
        size = _COST_OF_A_FILE + len(file) + len(read.text or "") + len(str(read.arguments))
        self._reads[client].put(file, read, size + _size_of(read.masked))

    def outdate_reads(self, is_affected: Callable[[str], bool]) -> None:
        """Every client's, of the files that may have changed."""
        for client, reads in list(self._reads.items()):
            for file, read in reads.items():
                if is_affected(file):
                    reads.remove(file)
                    outdated = read.without_text()
                    if outdated is not None:
                        self.replace_read(client, file, outdated)

    def secrets_of(self, files: Iterable[str]) -> tuple[str, ...]:
        """The secrets that have been masked in these files."""
        if not self._secrets:
            return ()
        found = (secret for secrets in self._secrets.for_files(files) for secret in secrets)
        return tuple(dict.fromkeys(found))

    def add_secrets(self, file: str, secrets: Iterable[str]) -> None:
        """The earliest stay, so that filling a file with made-up secrets does not uncover its real ones."""
        kept = tuple(dict.fromkeys((*(self._secrets.get(file) or ()), *secrets)))[:MOST_SECRETS_OF_A_FILE]
        self._secrets.put(file, kept, _COST_OF_A_FILE + len(file) + _size_of(kept))


def _size_of(values: Iterable[str]) -> int:
    return sum(_COST_OF_A_VALUE + len(value) for value in values)
