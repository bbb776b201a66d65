"""Speed of the redactor and the log tail: python -m tests.bench.redaction"""

import json
import random
import re
import tempfile
import time
from pathlib import Path
from statistics import mean, median

from doorward.logs import read_tail
from doorward.redaction import Redactor
from tests.bench.accuracy import PACKAGES, ordinary_files
from tests.bench.support.echo_server import SOURCE_FILES
from tests.bench.support.secret_corpus import TEMPLATES

SIZE = 256 * 1024
SENTENCES = ("The build passed and the release notes are ready.", "今天的会议改到下午三点，请大家准时参加。", "ok 123")
SECRETS = (
    "token=a{0:016x}",
    '{{"password": "p{0:016x}"}}',
    "sk-{0:032x}",
    "mysql://root:p{0:x}@10.0.0.5:3306/prod",
    "/srv/app/data/{0}.csv",
    "密码：p{0:x}",
    "192.168.1.20",
)
# Inputs made to be slow: each is one piece over and over.
HOSTILE = (
    "pwd=1 ",
    "\vpwd=1 \n",
    "\n-| id | secret ",
    "a,password\n1,x1\n",
    "密码：dragon7690，别外传\n",
    "postgres://app:Horse!1923@d",
    "Oi8vaaaaaaaaaaaaaaaaaaaaaaa ",
    "-----BEGIN PRIVATE KEY-----",
    "kind: Secret ",
    "token=",
    '"token":[',
    "\\",
    'token="',
    "/srv/a ",
    "eyJaaaaaaaaa",
    "a://b:",
    "mysql://a:",
    "\n at ",
    "pass ",
    "curl ",
    "a:",
    "cookie: the a",
    "cookie: [REDACTED] ",
    "token=[REDACTED]",
    "eyJaaaaaaaaa-AKIAA1A1A1A1A1A1A1A1-",
    '"value":[{"name":"token"},',
    '"name":"token",' * 33 + '}"value":1',
)


def repeat_to(size, piece):
    rng, parts, length = random.Random(1), [], 0
    while length < size:
        parts.append(piece(rng))
        length += len(parts[-1].encode())
    return parts


def prose(size):
    return "".join(repeat_to(size, lambda rng: rng.choice(SENTENCES) + "\n"))


def dense(size):
    return "".join(repeat_to(size, lambda rng: rng.choice(SECRETS).format(rng.getrandbits(60)) + " \n"))


def jumble(size):
    """Pieces of many triggers in random order, which makes RE2 build the most states."""
    pieces = sorted({piece for text in TEMPLATES.values() for piece in re.findall(r"\w+ ?|\W", text)})
    return "".join(repeat_to(size, lambda rng: rng.choice(pieces)))


def rows(size, row):
    return {
        "data": [json.loads(text) for text in repeat_to(size, lambda rng: json.dumps(row(rng), ensure_ascii=False))]
    }


def member(rng):
    number = rng.randrange(10**9, 4 * 10**9)
    times = dict.fromkeys(("join_time", "last_sent_time", "title_expire_time", "shut_up_timestamp"), 1755302400)
    names = {"nickname": f"成员{number}", "card": f"Sample {number}", "sex": "unknown", "area": "", "title": ""}
    return {"group_id": 30001, "user_id": number, **names, **times, "age": 0, "role": "member", "unfriendly": False}


def message(rng):
    number = rng.getrandbits(31)
    text = rng.choice((*SENTENCES, f"https://example.com/download?fileid={number}&rkey=CAQ{number:x}"))
    return {"id": number, "time": 1755302400, "sender": f"成员{number % 50}", "text": f"{text} {number}"}


def milliseconds(work, repeats=1):
    """The least CPU time of several runs, which other load disturbs least."""
    best = float("inf")
    for _ in range(5):
        start = time.process_time()
        for _ in range(repeats):
            work()
        best = min(best, (time.process_time() - start) / repeats)
    return best * 1000


def as_result(text):
    return {"content": [{"type": "text", "text": text}]}


def first_time(redactor, text):
    start = time.process_time()
    redactor.clean_result(as_result(text))
    return (time.process_time() - start) * 1000


def main():
    redactor = Redactor()
    for number in range(8):
        redactor.add_secret(f"held/{random.Random(number).getrandbits(120):x}")

    # Masking all the rest of a text is quick, and is right only for hostile ones.
    assert redactor.text(dense(SIZE)).count("\n") == dense(SIZE).count("\n")

    # These come first, since RE2 builds its states as texts need them.
    print(f"{'the first jumble':<28}{first_time(redactor, jumble(SIZE)):8.2f} ms")
    files = [text for _, text in ordinary_files(PACKAGES["Python's library"]) if len(text) > 8192]
    times = [first_time(redactor, text) * 65536 / len(text) for text in files]
    print(f"{'64 KiB of new source':<28}{median(times):8.2f} ms, or {mean(times):.2f} ms on average, of {len(times)}")
    source = as_result(SOURCE_FILES["argparse.py"])
    print(f"{'argparse.py, seen before':<28}{milliseconds(lambda: redactor.clean_result(source), 20):8.2f} ms")
    tiny = as_result("hello")
    print(f"{'tiny result':<28}{milliseconds(lambda: redactor.clean_result(tiny), 2000) * 1000:8.1f} µs")
    print(f"{'':<28}{'256 KiB':>11}{'target':>9}{'1 MiB':>11}")
    for name, target, make, clean in (
        ("text", 3, lambda size: as_result(prose(size)), redactor.clean_result),
        ("member list", 10, lambda size: rows(size, member), redactor.clean),
        ("chat history", 10, lambda size: rows(size, message), redactor.clean),
        ("text dense with secrets", 100, lambda size: as_result(dense(size)), redactor.clean_result),
        ("a jumble of triggers", 100, jumble, redactor.text),
        *((repr(bit)[:27], 100, lambda size, bit=bit: bit * (size // len(bit)), redactor.text) for bit in HOSTILE),
    ):
        small, large = (milliseconds(lambda v=make(size), clean=clean: clean(v)) for size in (SIZE, 4 * SIZE))  # noqa: B008
        print(f"{name:<28}{small:8.2f} ms{target:>6} ms{large:8.2f} ms")

    line = "01-02 15:04:05 [info] sample | 接收 <- 群聊 [Sample(30001)] [Member(20002)] hello there\n".encode()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bot.log"
        for name, size, count in (("1 KiB", 0, 11), ("1 MiB", 0, 11_000), ("1 GiB", 1 << 30, 50_000)):
            with path.open("wb") as file:
                file.seek(size)  # a sparse file
                file.write(line * count)
            plain = milliseconds(lambda: read_tail(path, redactor))
            absent = milliseconds(lambda: read_tail(path, redactor, contains="absent"))
            print(f"{'tail of a ' + name + ' log':<28}{plain:8.2f} ms, or {absent:.2f} ms when nothing matches")


if __name__ == "__main__":
    main()
