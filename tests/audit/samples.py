import sqlite3
import time
from contextlib import closing

from doorward.audit import RecordedCall, Step

OK = Step("ok")
_CALL = RecordedCall(
    "cursor", "http", "3fa9c1d2", "main", "call_action", "send_message", "write", ("group:30001",), "Send", {}
)


def call(**changes):
    return _CALL._replace(**changes)


def ids(record, **query):
    return [row["id"] for row in record.rows(query)]


def edit(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_index(record):
    wait_for(lambda: record.indexed == record.position)
