"""The record's write cost and search times: `python -m tests.bench.record [CALLS]`."""

import asyncio
import random
import resource
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from doorward.audit import Record, RecordedCall, Step
from doorward.audit.chain import INSERT
from doorward.audit.database import connect, transaction
from doorward.audit.entries import ORIGIN, encode, encode_extra, microseconds

DAY = 86400
CLIENTS = ("claude", "cursor", "cline", "codex")
PHRASES = (
    "明天下午三点开会", "请大家查看群公告", "服务器今晚维护", "欢迎新同学", "周末活动报名截止", "收到，谢谢",
    "the deploy is finished", "please review the schedule", "reminder: standup moved", "build failed again",
)  # fmt: skip


def sample_calls(count):
    """Each call with its steps: mostly reads, some sends and mutes that need approval, a few refusals."""
    dice = random.Random(7)
    for number in range(count):
        client, roll = dice.choice(CLIENTS), dice.random()
        group, user = 30001 + dice.randrange(40), 20000 + dice.randrange(5000)
        chat, member = f"group:{group}", f"user:{user}"
        source, tier, steps = "main", "read", [Step("ok", facts={"bytes": 900, "ms": round(1 + 30 * roll, 1)})]
        if roll < 0.35:
            tool, targets, arguments = "get_group_member_info", (chat, member), {"group_id": group, "user_id": user}
            summary = f"Look up {user} in group {group}"
        elif roll < 0.65:
            cursor = str(1_700_000_000 + dice.randrange(90_000_000))
            tool, targets, summary = "get_message_history", (chat,), f"Read the messages of group {group}"
            arguments = {"scene_type": "group", "scene_id": group, "cursor": cursor}
        elif roll < 0.9:
            path = f"docs/notes/page{dice.randrange(3000)}.md"
            source, tool, targets = "files", "files__read_text_file", (path,)
            summary, arguments = f"Read {path}", {"path": path}
        elif roll < 0.99:
            text = " ".join(dice.sample(PHRASES, 2))
            tool, tier, targets, summary = "send_message", "write", (chat,), f"Send to group {group}: {text}"
            arguments = {"scene_type": "group", "scene_id": group, "message": text}
            sent = [Step("approved", "operator"), Step("running"), Step("ok", result={"message_id": number})]
            steps = [Step("pending"), *dice.choice([sent] * 8 + [[Step("denied", "operator")], [Step("expired")]])]
        else:
            tool, tier, targets = "mute_group_member", "dangerous", (chat, member)
            summary, arguments = f"Mute {user} in group {group}", {"group_id": group, "user_id": user, "duration": 600}
            steps = [Step("refused", error="Dangerous actions are off.")]
        yield RecordedCall(client, "http", "3fa9c1d2", source, tool, tool, tier, targets, summary, arguments), steps


def fill(path, count, days=30):
    """Make a new, indexed record of `count` calls, spread over the last `days`."""
    path = Path(path).absolute()
    Record(path).close()
    with closing(connect(path, "rw")) as connection:
        connection.execute("PRAGMA journal_mode = OFF")
        with transaction(connection):
            connection.executemany(INSERT, _entries(count, days))
    with closing(Record(path)) as record:
        wait_for_index(record)


def wait_for_index(record):
    while record.indexed < record.position:
        time.sleep(0.01)


def _entries(count, days):
    link, start = ORIGIN, time.time() - days * DAY
    for number, (call, steps) in enumerate(sample_calls(count)):
        call_id, follows, at = link.position + 1, None, microseconds(start + days * DAY * number / count)
        about = ("call", *call[:7], encode(call.targets), call.summary, encode(call.arguments))
        for step in steps:
            result = step.result and encode(step.result)
            fields = (
                link.position + 1,
                call_id,
                follows,
                at,
                *about,
                *step[:4],
                result,
                encode_extra(None, step.facts),
            )
            link = link.then(fields)
            yield (*fields, link.digest)
            about, follows = (None,) * len(about), link.position


def measure_queries(record):
    now = time.time()
    for query in (
        {},
        {"client": "cursor"},
        {"target": "20002"},
        {"target": "private:*"},
        {"target": "docs/*"},
        {"token": "3fa9"},
        {"unattended": True},
        {"outcome": "running"},
        {"outcome": "denied", "client": "cline", "target": "group:30007"},
        {"source": "files", "tool": "get_message_history"},
        {"client": "codex", "source": "main", "tier": "read", "outcome": "ok", "tool": "send_message"},
        {"kinds": ["token", "permission"]},
        {"since": now - 20 * DAY, "until": now - 19 * DAY},
        {"since": now - 29 * DAY, "client": "nobody"},
        {"search": "开会"},
        {"search": "火锅"},
        {"search": "sched"},
        {"search": "20002"},
        {"search": "absent"},
        {"search": "page2.md"},
        {"search": "17", "source": "files"},
        {"search": "read messages 公告"},
        {"changed_after": record.position - 50},
    ):
        elapsed, rows = _best_time(record.rows, query)
        print(f"{elapsed:7.1f} ms (target 50)  {len(rows):3} rows  {query}")
    print(f"{_best_time(record.count_calls, 0)[0]:7.1f} ms  count_calls over everything")


def _best_time(read, argument):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        found = read(argument)
        times.append(time.perf_counter() - start)
    return min(times) * 1e3, found


def measure_writes(record, count=50_000):
    calls = [call for call, _ in sample_calls(5000)]
    step, waits, own_cpu, all_cpu = Step("ok", result={"data": {"count": 3}}), [], 0.0, time.process_time()
    for burst in range(0, count, 50):
        burst_cpu = time.thread_time()
        for number in range(burst, burst + 50):
            start = time.perf_counter()
            record.add_call(calls[number % len(calls)], step)
            waits.append(time.perf_counter() - start)
        own_cpu += time.thread_time() - burst_cpu
        time.sleep(0.01)  # a few thousand calls a second
    wait_for_index(record)
    all_cpu, cuts = time.process_time() - all_cpu, statistics.quantiles(waits, n=1000)
    print(f"add_call: {own_cpu / count * 1e6:.0f} µs of CPU (target 50), {all_cpu / count * 1e6:.0f} µs with indexing")
    print(f"  p50 {cuts[499] * 1e6:.0f} µs, p99 {cuts[989] * 1e6:.0f} µs, longest {max(waits) * 1e3:.1f} ms")


def measure_rebuilding(path):
    Path(f"{path}-index").unlink()
    with closing(Record(path)) as record:
        for query in {"kinds": ["call"], "limit": 2}, {"client": "cursor"}, {"target": "20002"}, {"search": "开会"}:
            start = time.perf_counter()
            rows = record.rows(query)
            print(
                f"{(time.perf_counter() - start) * 1e3:7.1f} ms while the index is rebuilt  {len(rows):3} rows  {query}"
            )


def large_arguments():
    dice = random.Random(7)
    chinese = [chr(0x4E00 + number) for number in range(3500)] + ["，"] * 100
    yield "240 KB of Chinese", {"text": "".join(dice.choices(chinese, k=80_000))}
    yield "1 MB of Chinese", {"text": "".join(dice.choices(chinese, k=340_000))}
    yield "1 MB of words", {"text": " ".join(f"{dice.getrandbits(32):x}" for _ in range(115_000))}
    yield "1 MB of accents", {"text": "a" + "\u0315\u0300" * 250_000}
    yield "50,000 numbers", {"list": [dice.randrange(1000) for _ in range(50_000)]}  # the most in one message


async def measure_large_entries(record, name, arguments, count=30):
    """Writes them at 20 a second, then reads them, while a ticker notes how late the event loop runs."""
    call = next(sample_calls(1))[0]._replace(arguments=arguments)
    delays = []

    async def tick():
        while True:
            start = time.perf_counter()
            await asyncio.sleep(0.001)
            delays.append(time.perf_counter() - start)

    async def timed(work):
        start = time.perf_counter()
        await work
        return f"{(time.perf_counter() - start) * 1e3:.0f} ms"

    ticker = asyncio.create_task(tick())
    for _ in range(count):
        record.add_call(call, Step("ok"))
        await asyncio.sleep(0.05)
    newest = await timed(asyncio.to_thread(record.rows, {"kinds": ["call"], "limit": 2}))
    search = asyncio.create_task(timed(asyncio.to_thread(record.rows, {"search": "absent"})))
    record.add_call(call._replace(arguments={}), Step("ok"))
    sync = await timed(record.sync())
    searched = await search
    page = await timed(asyncio.to_thread(lambda: len(record.rows({}))))
    await asyncio.to_thread(wait_for_index, record)
    ticker.cancel()
    print(
        f"{count} of {name}: newest two {newest}, all {page}, search {searched}, a sync beside it {sync}; "
        f"the loop was held {max(delays) * 1e3:.0f} ms at most (target 50)"
    )


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "record.db"), time.process_time()
        fill(path, count)
        print(f"{count:,} calls made in {time.process_time() - start:.0f} s of CPU")
        print({file.name: f"{file.stat().st_size >> 20} MiB" for file in Path(folder).iterdir()})
        with closing(Record(path)) as record:
            measure_queries(record)
            measure_writes(record)
            start = time.process_time()
            print(f"verify: ok={record.verify()['ok']} in {time.process_time() - start:.0f} s of CPU")
        measure_rebuilding(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"peak memory: {peak >> (20 if sys.platform == 'darwin' else 10)} MiB")
    for name, arguments in large_arguments():
        with tempfile.TemporaryDirectory() as folder, closing(Record(Path(folder, "record.db"))) as record:
            asyncio.run(measure_large_entries(record, name, arguments))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
