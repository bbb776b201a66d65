import logging
import os
import re
import stat

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doorward import logs
from doorward.errors import InvalidInput, StorageError
from doorward.logs import SourceLog, log_version, read_tail, resolve_log, setup_logging
from doorward.redaction import Redactor

REDACTOR = Redactor()
REDACTOR.add_secret("held-Canary-value")
KEY = ["-----BEGIN PRIVATE KEY-----", *["Canary00" * 8] * 25, "Canary00", "-----END PRIVATE KEY-----"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.log"


@pytest.fixture
def daemon_logger():
    root, own = logging.getLogger(), logging.getLogger("doorward")
    handlers, level = root.handlers[:], root.level
    root.handlers.clear()
    yield logging.getLogger("doorward.sample")
    root.handlers[:] = handlers
    root.setLevel(level)
    own.setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def texts(path, **filters):
    return [line["text"] for line in read_tail(path, REDACTOR, **filters).lines]


def stored(path):
    return [line[20:] for line in path.read_text().splitlines()]


def test_a_record_is_one_redacted_private_line(path, daemon_logger, capsys):
    setup_logging(path, REDACTOR, also_stderr=True)
    daemon_logger.info("got %s", "held-Canary-value\n2027-01-01 00:00:00 [error] forged\x07\ud800")
    daemon_logger.debug("hidden")
    logging.getLogger("library").info("hidden")
    try:
        raise ValueError("token=canary")
    except ValueError:
        daemon_logger.exception("Failed.")
    first, second = path.read_text().splitlines()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[info\] got \[REDACTED\]\\n.*forged\\x07\ufffd", first)
    assert re.search(r"\[error\] Failed: ValueError: token=\[REDACTED\] \(test_logs.py:\d+\)$", second)
    assert [line["level"] for line in read_tail(path, REDACTOR).lines] == ["info", "error"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert capsys.readouterr().err == path.read_text()


def test_a_full_disk_is_silent_and_logging_resumes(path, daemon_logger, capsys, monkeypatch):
    setup_logging(path, REDACTOR, also_stderr=False)

    def full(descriptor, data):
        raise OSError(28, "No space left on device")

    write = os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", lambda descriptor, data: write(descriptor, data[:30]))
        daemon_logger.info("half written")
        patch.setattr(os, "write", full)
        daemon_logger.info("lost")
    daemon_logger.info("back")
    assert stored(path) == ["[info] hal", "[info] back"]
    assert capsys.readouterr().err == ""


def test_a_source_log_rotates(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "ROTATE_AT_BYTES", 100)
    path = tmp_path / "logs" / "files.log"
    log = SourceLog(path, REDACTOR)
    for number in range(30):
        log.write(f"line {number}\n")
    log.close()
    log.write("late")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    assert modes == dict.fromkeys(("files.log", "files.log.1", "files.log.2"), 0o600)
    assert stored(path)[-1] == "line 29"


@pytest.mark.parametrize("prefix", ["", "[files] "])
def test_a_source_log_stores_no_secret_that_spans_lines(path, prefix):
    log = SourceLog(path, REDACTOR)
    for line in ["token=\x1b[32mcanary\x1b[0m", *KEY, "after"]:
        log.write(prefix + line)
    for line in ['  File "/srv/app/a.py", line 1, in f', "    connect(password='canary')", "KeyError: 1"]:
        log.write(line)
    expected = [prefix + line for line in ("token=[REDACTED]", "[REDACTED]", "after")]
    frame = ['  File "[REDACTED]/a.py", line 1, in f', "    connect(password='[REDACTED]')"]
    assert stored(path) == [*expected, *frame, "KeyError: 1"]


def test_a_key_that_never_ends_does_not_swallow_a_source_log(path):
    log = SourceLog(path, REDACTOR)
    log.write(f"expected {KEY[0]}\nserver is up")
    assert stored(path) == ["expected [REDACTED]", "server is up"]


def test_levels_are_read_inherited_and_filtered(path):
    path.write_bytes(
        b"\xef\xbb\xbfbanner \xff\r\n"
        b"01-02 10:00:00 [\x1b[32minfo\x1b[39m] bot | said [error] WebUi Token: \x1b[1mcanary\r\n"
        b"01-02 10:00:01 [warn] bot | Slow\r\n"
        b"  more\r\n"
        b"2027-01-02 10:00:02,120 - app - ERROR - failed\r\n"
        b'{"level":"debug","msg":"x"}'
    )
    tail = read_tail(path, REDACTOR)
    assert [line["level"] for line in tail.lines] == ["", "info", "warning", "warning", "error", "debug"]
    assert texts(path)[:2] == ["banner \ufffd", "01-02 10:00:00 [info] bot | said [error] WebUi Token: [REDACTED]"]
    assert not tail.truncated
    assert texts(path, level="warning") == texts(path)[2:5]
    assert texts(path, contains="sLOW") == ["01-02 10:00:01 [warn] bot | Slow"]
    assert texts(path, contains="canar") == []
    with pytest.raises(InvalidInput, match="not a log level"):
        texts(path, level="loud")


@pytest.mark.parametrize(
    ("line", "written", "asked", "shown", "truncated"),
    [
        ("a", 0, 200, 0, False),
        ("a", 200, 200, 200, False),
        ("a", 201, 1000, 200, True),
        ("a", 10, 3, 3, True),
        ("a" * 1023, 100, 200, 64, True),
        ("字" * 100_000, 1, 200, 1, True),
    ],
    ids=lambda value: str(value)[:5],
)
def test_the_caps(path, line, written, asked, shown, truncated):
    path.write_text(f"{line}\n" * written)
    tail = read_tail(path, REDACTOR, lines=asked)
    assert (len(tail.lines), tail.truncated) == (shown, truncated)
    assert all(len(row["text"].encode()) <= 2048 for row in tail.lines)


def test_a_huge_log_is_read_only_near_its_end(path):
    with path.open("wb") as file:
        file.write(b"needle, too far back\n")
        file.seek(1 << 36)
        file.write(b"\nneedle, in reach\n" + (b"filler " * 20 + b"\n") * 3000)
    assert read_tail(path, REDACTOR, contains="needle") == ([{"text": "needle, in reach", "level": ""}], True)


@pytest.mark.parametrize("opening", ['"token":[', 'token="""', KEY[0]])
def test_a_chat_message_cannot_hide_the_lines_below_it(path, opening):
    lines = [f"01-02 10:00:00 [info] {text}" for text in (opening, *["kicked"] * 20, f']""" {KEY[-1]}')]
    path.write_text("\n".join(lines))
    assert len(texts(path, contains="kicked")) == 20


SECRET_LINES = [
    "\n".join(KEY),
    "\n".join(f"01-02 10:00:00 [info] {line}" for line in KEY),
    "x " * 1015 + "held-Canary-value",
    "token=" + "Canary00" * 4000,
]


@settings(derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=[*HealthCheck])
@given(secret=st.sampled_from(SECRET_LINES), inside=st.floats(0, 1))
def test_no_window_edge_or_cut_shows_part_of_a_secret(path, monkeypatch, secret, inside):
    monkeypatch.setattr(logs, "MAX_SCAN_BYTES", 48 * 1024)
    below = 48 * 1024 - int(len(secret) * inside)
    path.write_text(f"first\n{secret}\n" + ("ordinary " * 111 + "\n") * (below // 1000) + "." * (below % 1000))
    shown = "\n".join(texts(path))
    assert "ordinary" in shown and not re.search("Can|ary0|value", shown)
    path.write_text(f"first\n{secret}\nlast")
    assert not re.search("Can|ary0|held", "\n".join(texts(path)))


def test_what_is_not_a_readable_file_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("pipe", "not a regular file"), (".", "not a regular file"), ("absent", "No such file")):
        with pytest.raises(StorageError, match=cause):
            read_tail(tmp_path / name, REDACTOR)


def test_a_pattern_resolves_to_its_newest_file(tmp_path, monkeypatch):
    root = tmp_path / "data [1]"
    (root / "folder.log").mkdir(parents=True)
    for name, moment in (("a.log", 3), ("b[1].log", 2)):
        (root / name).touch()
        os.utime(root / name, (moment, moment))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert resolve_log("*.log", root) == resolve_log("~/data*/*.log", root) == root / "a.log"
    assert resolve_log("b[1].log", root) == root / "b[1].log"
    assert resolve_log("*.txt", root) is resolve_log("absent.log", root) is None


def test_the_version_follows_every_change(path):
    versions = [log_version(path)]
    for text in ("a\n", "a\nb\n", ""):
        path.write_text(text)
        versions.append(log_version(path))
    path.rename(path.with_suffix(".old"))
    path.touch()
    assert len({*versions, log_version(path)}) == 5
    assert log_version(path) == log_version(path)
