"""What has changed while a call waited for the operator, and whether a rule may run a dangerous one unattended."""

import time
from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog.locations import is_request_open, request_of
from doorward.sources.bots.catalog.sending import named_message_ids
from doorward.sources.bots.fields import as_number, as_text
from doorward.sources.bots.request_checks import refresh_requests
from doorward.words import phrase

_PRIVILEGED_ROLES = ("owner", "admin")


async def facts_of(bot: Bot, arguments: JsonObject) -> JsonObject:
    """Only what holds now is noted, so what a look-up could not confirm is never reported as a change."""
    await bot.connection.wait_while_connecting()
    facts: JsonObject = {"account": bot.account}
    with suppress(DoorwardError):
        if "flag" in arguments and is_request_open(bot, arguments):
            facts["request_is_open"] = True
        if "group_id" in arguments and "user_id" in arguments:
            member = await bot.fetch_member(arguments["group_id"], arguments["user_id"])
            if member is not None:
                facts["role"] = as_text(member.get("role"))
        facts["messages"] = [each for each in named_message_ids(arguments) if await _message_exists(bot, each)]
    return facts


async def changes_since(bot: Bot, arguments: JsonObject, facts: JsonObject) -> list[str]:
    if facts["account"] not in ("", bot.account):
        # Ids and flags belong to one account, so nothing else can be compared.
        return [phrase("Another account is logged in now: {new}, not {old}.", new=bot.account, old=facts["account"])]
    changes: list[str] = []
    if "role" in facts:
        changes += await _changes_of_member(bot, arguments, facts["role"])
    if facts.get("request_is_open"):
        if "type" in arguments:
            with suppress(CallFailed):  # not every bot can list them
                await refresh_requests(bot)
        if not is_request_open(bot, arguments):
            changes.append(phrase("The request has been answered or withdrawn since."))
    for message_id in facts.get("messages", ()):
        if not await _message_exists(bot, message_id):
            changes.append(phrase("The message {id} is gone.", id=message_id))
    return changes


async def _changes_of_member(bot: Bot, arguments: JsonObject, old_role: str) -> list[str]:
    member = await bot.fetch_member(arguments["group_id"], arguments["user_id"], fresh=True)
    if member is None:
        return [phrase("This member is no longer in the group.")]
    role = as_text(member.get("role"))
    if role == old_role:
        return []
    if role == "owner":
        return [phrase("This member has become the owner of the group since.")]
    if role == "admin":
        return [phrase("This member has become an admin of the group since.")]
    return [phrase("This member's role in the group has changed since.")]


async def _message_exists(bot: Bot, message_id: str) -> bool:
    if bot.cache.recalled.get(message_id):
        return False
    if not bot.dialect.can_fetch_messages:
        return True
    try:
        raw, _ = await bot.fetch_message(message_id)
    except CallFailed:
        return False
    return not bot.dialect.is_deleted(raw)


async def why_person_must_decide(bot: Bot, tool: str, arguments: JsonObject, operators: frozenset[str]) -> str | None:
    """None if a rule may run it. Raises if a look-up fails. An operation that is not named here always has a reason."""
    match tool:
        case "kick_group_member" | "mute_group_member":
            return await _why_member_is_spared(bot, arguments, operators)
        case "delete_message":
            return await _why_message_is_spared(bot, arguments["message_id"], operators)
        case "handle_group_request" | "handle_friend_request":
            return _why_request_needs_person(bot, arguments, operators)
        case "mute_group_all" if not arguments["enable"]:
            return phrase("It would lift a mute of the whole group.")
        case "mute_group_all" | "upload_file":
            return None
    return phrase("No rule can allow this.")


async def _why_member_is_spared(bot: Bot, arguments: JsonObject, operators: frozenset[str]) -> str | None:
    group_id, user_id = arguments["group_id"], arguments["user_id"]
    if user_id in operators:
        return phrase("It would act on an operator.")
    if user_id == bot.account:
        return phrase("It would act on the bot itself.")
    member = await bot.fetch_member(group_id, user_id, fresh=True) or {}
    if member.get("role") in _PRIVILEGED_ROLES or bot.cache.new_admins.get((group_id, user_id)):
        return phrase("It would act on an owner or admin of the group.")
    if member.get("role") != "member":
        return phrase("The bot does not say what this person's role in the group is.")
    if "duration" not in arguments:
        return None
    mute_end = max(await muted_until(bot, group_id, member), bot.cache.new_mute_ends.get((group_id, user_id)) or 0)
    if mute_end > time.time() + arguments["duration"]:
        return phrase("It would shorten a mute.")
    return None


async def muted_until(bot: Bot, group_id: str, member: JsonObject) -> int:
    """0 if the bot reports no mute."""
    if "shut_up_timestamp" in member or "get_muted_members" not in bot.dialect.actions:
        return as_number(member.get("shut_up_timestamp"))
    mutes = await bot.dialect.fetch_mutes(bot.send_action, group_id)
    return next((each.until for each in mutes if each.user_id == as_text(member["user_id"])), 0)


async def _why_message_is_spared(bot: Bot, message_id: str, operators: frozenset[str]) -> str | None:
    message = None
    if bot.dialect.can_fetch_messages:
        _, message = await bot.fetch_message(message_id)
    if message is None or message.chat is None or not message.sender:
        return phrase("The bot does not say whose message this is, or where.")
    if message.chat.kind == "private" and message.chat.id in operators:
        return phrase("It would act on an operator.")
    if message.sender == bot.account or message.chat.kind == "private":
        return None
    return await _why_member_is_spared(bot, {"group_id": message.chat.id, "user_id": message.sender}, operators)


def _why_request_needs_person(bot: Bot, arguments: JsonObject, operators: frozenset[str]) -> str | None:
    request = request_of(bot, arguments)
    if request is None or not request.user_id:
        return phrase("It is not known whom this request concerns.")
    if request.user_id in operators:
        return phrase("It would act on an operator.")
    return None
