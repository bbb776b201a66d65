"""A page of history with one line to a message, for reading a day's chat at little cost.

    2027-01-31 +08:00
    14:02 Alice: Is the changelog ready?
    14:03 Bob: [re Alice "Is the changelog…"] Yes.

Each line is an item of a list and holds no line break, so no message can pass for a further row or a date.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from doorward.errors import CallFailed, OutcomeUnknown
from doorward.sources.bots.catalog.specs import BotCall
from doorward.sources.bots.messages import ChatMessage, ids_in, segment
from doorward.sources.bots.received import as_words

_LONGEST_QUOTE = 16
_MOST_FETCHED_QUOTES = 20
_LINE_BREAKS = re.compile(r"[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]+")
_NO_COLONS = dict.fromkeys(map(ord, ":："), " ")  # a name ends at the first one


async def rows_of(call: BotCall, messages: list[ChatMessage], seen: Mapping[str, ChatMessage]) -> list[str]:
    """`Name: text` for each. They keep their line breaks, which the masking of secrets goes by."""
    quoted = await _quoted_messages(call, messages, seen)
    names = _distinct_names([*messages, *quoted.values()])
    time_slice = call.bot.time_slice()
    rows = []
    for message in messages:
        text = _words(message, names)
        for message_id in ids_in(message.segments, "reply")[:1]:
            text = f"{_reply_mark(call, quoted.get(message_id), names)} {text}"
        rows.append(f"{names[message.sender]}: {text}")
        await time_slice.pause_if_spent()
    return rows


def dated_lines(rows: list[str], times: list[int]) -> list[str]:
    """From masked rows, oldest first. The times are the host's."""
    lines = []
    last_heading = ""
    for row, seconds in zip(rows, times, strict=True):
        moment = datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="minutes")
        day, _, rest = moment.partition("T")
        clock, offset = rest[:5], rest[5:]
        heading = f"{day} {offset}"
        if heading != last_heading:
            lines.append(heading)
            last_heading = heading
        lines.append(f"{clock} {_LINE_BREAKS.sub('⏎', row)}")
    return lines


async def _quoted_messages(
    call: BotCall, messages: list[ChatMessage], seen: Mapping[str, ChatMessage]
) -> dict[str, ChatMessage]:
    wanted = dict.fromkeys(each for message in messages for each in ids_in(message.segments, "reply")[:1])
    quoted = {message_id: seen[message_id] for message_id in wanted if message_id in seen}
    missing = [each for each in wanted if each not in seen and re.fullmatch(r"-?[0-9]{1,15}", each)]
    with suppress(OutcomeUnknown):  # a bot that has stopped answering is not asked for the rest
        for message_id in missing[:_MOST_FETCHED_QUOTES]:
            with suppress(CallFailed):
                _, message = await call.bot.fetch_message(message_id)
                if message.chat == call.chat:  # another chat may be closed to this client
                    quoted[message_id] = message
    return quoted


def _distinct_names(messages: list[ChatMessage]) -> dict[str, str]:
    """By user id. People who show the same name get their ids beside it, so that none can pose as another."""
    latest_names = {message.sender: message.sender_name for message in reversed(messages)}
    users_by_name = defaultdict(list)
    for user_id, name in latest_names.items():
        users_by_name[" ".join(name.translate(_NO_COLONS).split())].append(user_id)
    names = {}
    for name, user_ids in users_by_name.items():
        for user_id in user_ids:
            names[user_id] = name if name and len(user_ids) == 1 else f"{name}({user_id})"
    return names


def _words(message: ChatMessage, names: Mapping[str, str]) -> str:
    parts = []
    for part in message.segments:
        if part["type"] == "at":
            user_id = part["data"].get("qq", "")
            parts.append(segment("at", qq=names.get(user_id, user_id)))
        elif part["type"] != "reply":
            parts.append(part)
    return as_words(parts).strip()


def _reply_mark(call: BotCall, quoted: ChatMessage | None, names: Mapping[str, str]) -> str:
    if quoted is None:
        return "[re]"
    return f"[re {names[quoted.sender]} {call.bot.cache.quote(_words(quoted, names), _LONGEST_QUOTE)}]"
