"""Which of a bot's operations can be reversed: what to note before one is sent, and the call that reverses it."""

import asyncio
import math
import time
from contextlib import suppress
from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, Refusal
from doorward.redaction import SECRETS_ONLY
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog.changes import muted_until
from doorward.sources.bots.fields import as_object, as_text
from doorward.sources.bots.messages import Chat
from doorward.words import phrase

# Each operation that sets one value, with the argument that holds it. A mute's value is the time at which it ends.
SETTINGS = {
    "mute_group_member": "duration",
    "mute_group_all": "enable",
    "set_group_card": "card",
    "set_group_name": "group_name",
    "set_group_admin": "enable",
}
MUTES = ("mute_group_member", "mute_group_all")
_LOOK_SECONDS = 3  # the call waits for this look-up, and runs without it
_CLOCK_SLACK_SECONDS = 120  # the platform ends a mute by its own clock
_LONGEST_VALUE = 2048
_LONGEST_MUTE_SECONDS = 30 * 86400 - 1

SettingValue = str | int  # a switch is a bool


class Reversal(NamedTuple):
    tool: str
    arguments: JsonObject
    warnings: tuple[str, ...] = ()


def cannot_undo(reason: str) -> Refusal:
    return Refusal(reason, code="cannot_undo")


async def facts_for_undo(bot: Bot, operation: str, arguments: JsonObject) -> JsonObject:
    """For the record, just before a non-read is sent. `before` is absent if the bot does not tell."""
    facts: JsonObject = {"account": bot.account}
    if operation not in SETTINGS:
        return facts
    owner: JsonObject = {key: arguments[key] for key in ("group_id", "user_id") if key in arguments}
    facts["setting_of"] = owner
    with suppress(DoorwardError, TimeoutError):
        async with asyncio.timeout(_LOOK_SECONDS):
            before = await present_value(bot, operation, owner)
        if before is not None:
            facts["before"] = _masked(bot, before)
            if facts["before"] != before:
                facts["before_is_masked"] = True
    after = arguments[SETTINGS[operation]]
    if operation == "mute_group_member" and after:
        after += int(time.time())
    facts["after"] = _masked(bot, after)
    return facts


async def reversal_of_send(bot: Bot, chat: Chat, message_id: str) -> Reversal:
    """Raises `DoorwardError` unless that id is still the bot's own message in that chat, since bots reuse ids."""
    gone = cannot_undo(phrase("The message is gone, or the bot no longer knows it."))
    if bot.cache.recalled.get(message_id):
        raise gone
    if bot.cache.message_chats.get(message_id) is None:
        bot.cache.message_chats.put(message_id, chat)  # after a restart, so that a bot that forgets ids is reminded
    if bot.dialect.can_fetch_messages:
        try:
            raw, message = await bot.fetch_message(message_id)
        except CallFailed:
            raise gone from None
        if bot.dialect.is_deleted(raw):
            raise gone
        if message.sender != bot.account or message.chat != chat:
            raise cannot_undo(phrase("The bot now has another message under that id."))
    return Reversal("delete_message", {"message_id": message_id})


async def reversal_of_setting(bot: Bot, operation: str, facts: JsonObject, *, checks_bot: bool) -> Reversal:
    """Raises `DoorwardError`. With `checks_bot`, also unless the bot still shows what the call set."""
    owner, after, before = facts["setting_of"], facts["after"], facts.get("before")
    warnings: list[str] = []
    if facts.get("before_is_masked"):
        raise cannot_undo(phrase("The earlier value is masked on the record, so it cannot be restored."))
    if before is None and operation in MUTES and after:
        before = 0
        warnings.append(phrase("The bot did not say whether there was a mute before. This lifts it altogether."))
    if before is None:
        raise cannot_undo(phrase("The bot did not tell the earlier value, so there is none to restore."))
    if before == after:
        raise cannot_undo(phrase("The call changed nothing."))
    if operation == "mute_group_member":
        before, after = _unless_past(before), _unless_past(after)
        if not before and not after:
            raise cannot_undo(phrase("The mute has ended by itself."))
    if checks_bot:
        now = await present_value(bot, operation, owner)
        if now is None:
            warnings.append(phrase("The bot does not say how this stands now, so only the record was checked."))
        elif _masked(bot, now) == before:
            raise cannot_undo(phrase("The bot shows it as it was before the call."))
        elif not is_same_value(operation, _masked(bot, now), after):
            raise cannot_undo(phrase("The bot shows a later change."))
    if operation == "mute_group_member" and before:
        before = min(max(math.ceil(before - time.time()), 1), _LONGEST_MUTE_SECONDS)
    elif operation == "mute_group_all":
        before = bool(before)
    return Reversal(operation, {**owner, SETTINGS[operation]: before}, tuple(warnings))


async def present_value(bot: Bot, operation: str, owner: JsonObject) -> SettingValue | None:
    """None if this bot does not report it."""
    if "user_id" not in owner:
        group = as_object(await bot.send("get_group_info", {**owner, "no_cache": True}))
        if operation == "set_group_name":
            return as_text(group.get("group_name")) or None
        return bool(group["group_all_shut"]) if "group_all_shut" in group else None
    member = await bot.fetch_member(owner["group_id"], owner["user_id"], fresh=True)
    if member is None:
        raise cannot_undo(phrase("This member is no longer in the group."))
    if operation == "set_group_card":
        return as_text(member["card"]) if "card" in member else None
    if operation == "set_group_admin":
        return member["role"] == "admin" if member.get("role") else None
    if "shut_up_timestamp" not in member and "get_muted_members" not in bot.dialect.actions:
        return None
    return _unless_past(await muted_until(bot, owner["group_id"], member))


def _unless_past(moment: int) -> int:
    return moment if moment > time.time() else 0


def is_same_value(operation: str, now: SettingValue, expected: SettingValue) -> bool:
    if operation == "mute_group_member":
        return abs(int(now) - int(expected)) <= _CLOCK_SLACK_SECONDS
    return str(now).strip() == str(expected).strip()


def _masked(bot: Bot, value: SettingValue) -> SettingValue:
    if not isinstance(value, str):
        return value
    if len(value) > _LONGEST_VALUE:
        return str(bot.cache.redactor.excerpt(value, SECRETS_ONLY).value)
    return bot.cache.redactor.text(value, SECRETS_ONLY)
