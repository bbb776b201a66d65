"""`kill -9` at random moments under mixed load."""

import asyncio
import random
import shlex
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from doorward.credentials.tokens import digest_of
from doorward.gate.policy.settings import LOOSE
from tests.soak.away import Away
from tests.soak.crowd import FIRST_CAP, KINDS, Crowd, Operator
from tests.soak.forked_daemon import ForkedDaemon
from tests.soak.secret_files import FILE_TOOLS, SECRET, check_no_secret_is_in
from tests.soak.site import ALLOW_SENDS, CAPPED_FRIEND, WITH_PHONE, Site, capped_rule, send, texts_sent
from tests.sources.upstream.rough import Rough
from tests.support import wait_until

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(2400)]

READS = ["read", "upstream read"]
CALLERS = [*[("ai", list(KINDS))] * 4, *[("job", list(KINDS))] * 2, *[("ai", READS)] * 2, ("reader", list(KINDS))]
START_UP_KILLED_EVERY = 8
PARTS, KILLS_A_PART = 8, 125  # parts run side by side, each in a data folder of its own


@pytest.fixture
def upstreams(tmp_path):
    return Rough(tmp_path / "plain", *FILE_TOOLS), Rough(tmp_path / "shelled")


@pytest.fixture
def site(tmp_path, upstreams):
    plain, shelled = upstreams[0].config(), upstreams[1].config("stubborn")
    shelled |= {"command": "sh", "args": ["-c", f"{shlex.join([shelled['command'], *shelled['args']])}; true"]}
    tables = {
        "clients": {"ai": {}, "job": {}, "reader": {"tiers": ["read"]}, "editor": {}, "away": {"hold_seconds": 0}},
        "upstreams": {"plain": plain, "shelled": shelled},
        "rules": [ALLOW_SENDS, {"source": ["plain", "shelled"], "then": "allow"}, capped_rule(FIRST_CAP)],
    }
    with Site(tmp_path / "data", daemon_class=ForkedDaemon, **WITH_PHONE, **tables) as site:
        yield site


class Killer:
    def __init__(self, site, operator, away, seed):
        self.descendants = []
        self._away = away
        self._site, self._operator, self._chance = site, operator, random.Random(seed)

    def run(self, kills):
        daemon, start_seconds = self._site.daemon, 0
        with ThreadPoolExecutor(1) as pool:
            for number in range(1, kills + 1):
                if self._away.is_leaving:  # a client's check has failed
                    return
                if number % START_UP_KILLED_EVERY == 0:
                    daemon.spawn()
                    self._kill_after(start_seconds * self._chance.uniform(0.6, 1))  # before that it is only importing
                    continue
                if number > 1:
                    start_seconds = self.restart()
                working = pool.submit(self._operator.work_until_the_crash)
                self._kill_after(self._chance.uniform(0, 2))
                working.result()

    def restart(self):
        began = time.monotonic()
        self._site.daemon.start()
        took = time.monotonic() - began
        check_permissions(self._site.api, self._operator)
        check_cap(self._site, self._operator)
        self._away.check_queue(self._site.api)
        self._away.note_restart()
        return took

    def _kill_after(self, seconds):
        time.sleep(seconds)
        self.descendants += psutil.Process(self._site.daemon.process.pid).children(recursive=True)
        assert self._site.daemon.process.poll() is None, "the daemon ended by itself"
        self._site.daemon.kill()
        check_no_secret_is_in(self._site.paths.pending)


def check_permissions(api, operator):
    status, permissions = api.status(), api.permissions()
    assert (status["problems"], status["unlocks"], permissions["grants"]) == ([], {}, [])
    for key in LOOSE:
        assert status[key] in operator.may_be[key], key
        operator.may_be[key] = {status[key]}
    clients = {client["name"]: client for client in permissions["clients"]}
    is_revoked = clients["job"]["state"] == "revoked"
    assert is_revoked in operator.may_be_revoked
    operator.may_be_revoked = {is_revoked}
    ended = {digest_of(token)[:12] for token in operator.ended_tokens}
    for name, client in clients.items():
        live = [token["fingerprint"] for token in client["tokens"]]
        assert len(live) <= 1 and ended.isdisjoint(live)
        assert name == operator.unsure_of or live == [digest_of(operator.tokens[name])[:12]]


def check_cap(site, operator):
    arrived = sum(str(params["user_id"]) == str(CAPPED_FRIEND) for params in site.bot.calls("send_private_msg"))
    (limit,) = site.api.permissions()["limits"]
    assert arrived <= limit["used"] <= limit["most"] <= operator.cap
    return f"The capped rule let {arrived} messages through, and counts {limit['used']} of {limit['most']}"


def text_of(arguments):
    """What tells a call from all others. A batch has its first row's."""
    if "calls" in arguments:
        return f"batch of {text_of(arguments['calls'][0]['arguments'])}"
    return arguments.get("message") or arguments.get("value") or arguments["query"]


def check_record(rows, crowd, received):
    outcomes = defaultdict(Counter, {text: Counter(row["outcome"] for row in rows[text]) for text in rows})
    assert {text: outcomes[text] for text, times in received.items() if times > 1} == {}, "ran twice"
    assert [text for text in received if not outcomes[text].keys() & {"ok", "unknown"}] == [], "ran off the record"
    assert [text for text in received if text.startswith("reader")] == [], "ran outside its scope"
    for kind, arguments, ran in crowd.answered:
        recorded = outcomes[text := text_of(arguments)]
        assert recorded["ok"] if ran else recorded, f"{text} was answered, and is not on record so"
        assert not ran or kind in READS or "batch" in kind or received[text], f"{text} was said to have run"
    totals = Counter(row["outcome"] for alike in rows.values() for row in alike)
    assert not totals.keys() & {"pending", "approved", "running"}
    return totals


def check_files(files, writes, rows):
    edited = {str(file.path): file.edited for file in files}
    written = [arguments for arguments in writes if "path" in arguments]
    assert [each for each in written if each["content"] != edited[each["path"]]] == [], "lost its secret"
    stale = sum(row["error"] == "holds_mark" for alike in rows.values() for row in alike)
    return f"{len(written):,} files were written back, each with its secret; {stale} stale marks were refused"


def survivors(descendants, upstreams):
    """Those that were seen under a daemon, and any server that started too late for that."""
    folders, found = [str(upstream.folder) for upstream in upstreams], []
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    for pid in (pid for upstream in upstreams for pid in upstream.pids):
        with suppress(psutil.NoSuchProcess):
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE and (
                set(folders) & set(process.cmdline()) or process.cwd() == str(upstreams[0].folder.parent / "data")
            ):
                found.append(process)
    return found


def decide_the_rest(site, operator, away):
    def is_decided():
        away.ask_for_cards()
        time.sleep(0.2)  # each request brings every card again
        away.reply()
        return not any(card["client"] == "away" for card in site.api.pending())

    operator.open_up()
    wait_until(is_decided)


@pytest.fixture(params=range(PARTS))
def seed(request, seed, short):
    if short and request.param:
        pytest.skip("the short form has one part")
    return seed * PARTS + request.param


async def test_crashes_lose_nothing_repeat_nothing_and_loosen_nothing(seed, site, upstreams, short, measured):
    kills, tokens = 20 if short else KILLS_A_PART, {name: site.daemon.token(name) for name in site.http}
    crowd, operator = Crowd(site.daemon.url, tokens), Operator(site.api, tokens, seed)
    away = Away(site.bot, site.daemon.url, tokens["away"], operator)
    killer = Killer(site, operator, away, seed)
    async with asyncio.TaskGroup() as group:
        for number, (client, kinds) in enumerate(CALLERS):
            group.create_task(crowd.keep_calling(client, kinds, random.Random(f"{seed} {number}")))
        group.create_task(crowd.keep_editing(upstreams[0].folder, random.Random(f"{seed} editor")))
        group.create_task(away.keep_asking(random.Random(f"{seed} away")))
        group.create_task(away.keep_replying())
        try:
            await asyncio.to_thread(killer.run, kills)
        finally:
            crowd.is_leaving = away.is_leaving = True
    measured(f"{kills} kills, {kills // START_UP_KILLED_EVERY} of them during start-up")
    measured(f"The operator: {dict(operator.done)}")
    ran = Counter(answer.kind for answer in crowd.answered if answer.ran)
    measured(f"{len(crowd.answered):,} answers and {crowd.repeats:,} repeated calls. Ran: {dict(ran)}")
    assert ran.keys() == {*KINDS, "marked write"}
    assert operator.done["denied past the cap"] and away.done["found pending after a kill"]

    wait_until(lambda: not survivors(killer.descendants, upstreams))
    measured(f"{len(killer.descendants):,} upstream processes lost their daemon, and none is left")

    killer.restart()
    decide_the_rest(site, operator, away)
    site.api.lock_down()  # which ends the calls that are still queued
    wait_until(lambda: not site.api.history({"outcome": "running"}))
    site.daemon.stop()  # so that whatever was sent has arrived
    check_no_secret_is_in(site.paths.root)
    site.daemon.start()
    writes = [call["arguments"] for upstream in upstreams for call in upstream.calls if call["name"] == "change"]
    received = texts_sent(site.bot) + Counter(arguments["value"] for arguments in writes)
    rows = defaultdict(list)
    for row in site.rows("call"):
        rows[text_of(row["arguments"])].append(row)
    totals = check_record(rows, crowd, received)
    measured(f"{len(received):,} writes arrived, each once and on record. Outcomes: {dict(totals)}")
    measured(check_cap(site, operator))
    away.check_outcomes(rows, received)
    measured(f"The phone: {dict(away.done)}")
    measured(check_files(crowd.files, writes, rows))
    assert SECRET not in str(site.bot.received)
    verifying = site.cli("audit", "verify")
    assert verifying.returncode == 0, verifying.stderr
    measured(verifying.stdout.splitlines()[0])
    assert "unexpectedly" not in site.paths.daemon_log.read_text()


def test_a_batch_that_a_crash_cut_short_is_not_sent_again_whatever_came_between(tmp_path):
    rows = [("send_message", send("first row")), ("get_group_info", {"group_id": 30001})]
    batch = {"calls": [{"tool": tool, "arguments": arguments} for tool, arguments in rows]}
    with Site(tmp_path) as site:
        held = site.bot.hold("get_group_info")
        site.http["ai"].call("call_batch", batch)
        held.wait()
        for _ in range(150):
            site.call("get_security_policy")
        site.daemon.kill()
        held.release()
        site.daemon.start()
        for _ in range(150):
            site.write()
        site.daemon.kill()
        site.daemon.start()
        assert site.call("call_batch", batch).get("possibleRepeat") and texts_sent(site.bot)["first row"] == 1
