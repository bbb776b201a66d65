"""The real redactor and marks, before files that are kept in a dict."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doorward.errors import Refusal
from doorward.redaction import PLAIN, Redactor
from doorward.sources.upstream.marks.call import MarkedCall
from doorward.sources.upstream.marks.memory import MarkMemory

REDACTOR = Redactor()
MARK = re.compile(r"\[REDACTED:\w+:\w+\]")
SECRETS = ["Zq7xK2mVw9Lp", "correct horse Jb4Ty8", "ghp_" + "Hn5Rc3Wd6Xs1" * 3]
ENV = f'DB_PASSWORD={SECRETS[0]}\napi_secret: "{SECRETS[1]}"\nGH={SECRETS[2]}\nHOST=10.0.0.5\n'
PEM = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n" * 2
FORMS = [
    "password={}",
    "db_secret: '{}'",
    '{{"token": "{}", "password": 12345678, "credentials": {{"a": [1]}}}}',
    "mysql://root:{}@db.example.com:3306/prod",
    "Authorization: Bearer {}",
    "name,password\nann,{}",
    "# it was {}",
    "server 192.168.1.20:80; /home/alice/{}",
    'File "/srv/app/{}.py", line 3, in f',
    "密码：{}",
    PEM + "-----END PRIVATE KEY----- {}",
    "[REDACTED] [truncated] [REDACTED:secret:0123456789ab] {}",
]
VALUES = st.sampled_from([*SECRETS, "postgres", "1"]) | st.text(max_size=12)
LINES = st.builds(str.format, st.sampled_from(FORMS), VALUES) | st.text(max_size=20)
FILES = st.builds(str.join, st.sampled_from(["\n", "\r\n", " "]), st.lists(LINES, max_size=8))


class MarkedFiles:
    """Its operator approves everything, and its results and errors repeat all that they can."""

    def __init__(self, files):
        self.files, self.memory = files, MarkMemory()

    async def call(self, tool, arguments, client="ai"):
        tier = {"read": "read", "run": "exec"}.get(tool, "write")
        call = MarkedCall(REDACTOR, self.memory, client, PLAIN, tool, tier, arguments, arguments)
        call.put_back(None)

        async def send():
            return {"content": [{"type": "text", "text": self._run(tool, call.sent)}]}

        if tier == "read":
            result = await send()
        else:
            await call.review_write()
            result = await call.send_write(send)
        return call.clean(result).value["content"][0]["text"]

    def _run(self, tool, sent):
        paths = [path.replace("/./", "/") for path in sent.get("paths") or [sent["path"]]]
        if tool == "write":
            self.files[paths[0]] = sent["content"]
        if tool == "edit":
            self.files[paths[0]] = self.files[paths[0]].replace(sent["oldText"], sent["newText"], 1)
        texts = "".join(self.files[path] for path in paths)
        return texts if sent.keys() == {"path"} else f"{texts}\n{json.dumps(sent)}"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(FILES)
def test_a_write_back_restores_every_byte(original):
    async def read_and_write_back():
        server = MarkedFiles({"/a": original})
        for _ in range(2):  # the second time, what was masked is remembered
            await server.call("write", {"path": "/a", "content": await server.call("read", {"path": "/a"})})
            assert server.files["/a"] == original

    asyncio.run(read_and_write_back())


@pytest.mark.anyio
async def test_a_read_that_a_move_has_overtaken_vouches_for_no_edit():
    server = MarkedFiles({"/a": "WORD=T"})
    arguments = {"path": "/a"}
    read = MarkedCall(REDACTOR, server.memory, "ai", PLAIN, "read", "read", arguments, arguments)
    read.put_back(None)
    await server.call("move", arguments)
    read.clean({"content": [{"type": "text", "text": "WORD=T"}]})
    assert not server.memory.last_read("ai", "/a").is_whole


PATHS = st.sampled_from(["/a/.env", "/a/.env", "/a/./.env", "/a/notes"])
# A number stands for one of the marks seen so far.
WORDS = [
    "DB_PASSWORD=",
    "api_secret: ",
    "GH=",
    "password=",
    "X=",
    "# ",
    '"',
    "'",
    " ",
    "\n",
    "x",
    "[REDACTED]",
    "$(",
    "\\",
]
TEXTS = st.lists(st.sampled_from(WORDS) | st.integers(0, 7), max_size=6)
CALLS = st.one_of(
    st.tuples(st.just("read"), st.fixed_dictionaries({"path": PATHS}, optional={"pattern": TEXTS})),
    st.tuples(st.just("read"), st.just({"paths": ("/a/.env", "/a/notes")})),
    st.tuples(st.just("write"), st.fixed_dictionaries({"path": PATHS, "content": TEXTS}, optional={"note": TEXTS})),
    st.tuples(st.just("edit"), st.fixed_dictionaries({"path": PATHS, "oldText": TEXTS, "newText": TEXTS})),
    st.tuples(st.just("run"), st.fixed_dictionaries({"path": PATHS, "command": TEXTS})),
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["ai", "ai", "other"]), CALLS), max_size=10))
def test_no_sequence_of_calls_shows_a_masked_secret(steps):
    async def take_steps():
        server = MarkedFiles({"/a/.env": ENV, "/a/notes": ""})
        seen = await server.call("read", {"path": "/a/.env"})

        def filled(value):
            if isinstance(value, tuple):
                return list(value)
            if isinstance(value, str):
                return value
            marks = MARK.findall(seen)
            return "".join(marks[part % len(marks)] if isinstance(part, int) else part for part in value)

        for client, (tool, arguments) in steps:
            with suppress(Refusal):
                seen += await server.call(tool, {key: filled(value) for key, value in arguments.items()}, client)
        for path in server.files:
            seen += await server.call("read", {"path": path})
        # Not even a part of one.
        assert not [secret for secret in SECRETS if secret[:6] in seen or secret[-6:] in seen]
        assert not [secret for secret in SECRETS if secret in server.files["/a/notes"]]

    asyncio.run(take_steps())
