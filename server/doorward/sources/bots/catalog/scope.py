"""Keeps a bot's calls inside a client's `ChatScope`: its `chats`, less those that a deny rule closes."""

from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, Refusal
from doorward.gate.policy.chats import ChatScope
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.catalog.locations import CallLocation, verified_location
from doorward.sources.bots.catalog.sending import outgoing_segments
from doorward.sources.bots.messages import ids_in

_MOST_SEARCHED_GROUPS = 100


async def check_inside(bot: Bot, operation: str, arguments: JsonObject, scope: ChatScope) -> None:
    """Lists are let through, and filtered when they run. The refusal never says where an id really belongs."""
    try:
        is_inside = await _is_inside(bot, operation, arguments, scope)
    except CallFailed:
        if scope.listed is None:
            raise  # most chats are open to this client, so it is told which look-up failed
        is_inside = False
    if is_inside:
        return
    open_chats = scope.open_chats()
    named = ""
    if open_chats is not None:
        named = f" ({', '.join(open_chats) or 'none'})"
    raise Refusal(
        f"That is not known to be inside this client's chats{named}. Take ids from "
        "their history, events or list_requests. Only the operator can widen the scope.",
        code="out_of_scope",
    )


async def guilds_with_open_channels(bot: Bot, scope: ChatScope) -> set[str] | None:
    """None if the client has every channel that no rule closes."""
    if scope.listed is None or "channel:*" in scope.listed:
        return None
    guilds = set()
    for channel_id in _listed_ids(scope, "channel"):
        with suppress(CallFailed):
            guilds.add(await bot.guild_of(channel_id))
    return guilds


def is_guild_open(guild_id: str, scope: ChatScope, listed_guilds: set[str] | None) -> bool:
    """`listed_guilds` comes from `guilds_with_open_channels`."""
    if listed_guilds is not None and guild_id not in listed_guilds:
        return False
    return not scope.closes_guild(guild_id)


async def _is_inside(bot: Bot, operation: str, arguments: JsonObject, scope: ChatScope) -> bool:
    if scope.lacks_only_operator_chats and (operation == "get_user_info" or "flag" in arguments):
        return True  # a profile and a request show no message
    if scope.lacks_only_operator_chats and "id" in arguments:
        return not _is_forward_of_closed_chat(bot, arguments["id"], scope)
    if "guild_id" in arguments:
        return is_guild_open(arguments["guild_id"], scope, await guilds_with_open_channels(bot, scope))
    location = await verified_location(bot, arguments)
    if location.chats and not await _has_open_chat(bot, location, scope):
        return operation == "get_user_info" and await _can_meet(bot, location.user, scope)
    if "via_group" in arguments and f"group:{arguments['via_group']}" not in scope:
        return False
    # A reply shows the message that it answers.
    for message_id in ids_in(outgoing_segments(arguments.get("message", "")), "reply"):
        quoted = await verified_location(bot, {"message_id": message_id})
        if not await _has_open_chat(bot, quoted, scope):
            return False
    return True


def _is_forward_of_closed_chat(bot: Bot, forward_id: str, scope: ChatScope) -> bool:
    """As far as is known. Bots also find a forward by the id of the message that holds it."""
    chats = set(bot.cache.forward_chats.get(forward_id) or ())
    holder_chat = bot.cache.message_chats.get(forward_id)
    if holder_chat is not None:
        chats.add(holder_chat)
    return bool(chats) and not any(str(chat) in scope for chat in chats)


async def _has_open_chat(bot: Bot, location: CallLocation, scope: ChatScope) -> bool:
    for chat in location.chats:
        guild_id = None
        if chat.kind == "channel" and scope.needs_guild:
            guild_id = await bot.guild_of(chat.id)
        if scope.allows(str(chat), guild_id):
            return True
    return False


async def _can_meet(bot: Bot, user: str, scope: ChatScope) -> bool:
    """Whether the user is the bot itself, has asked to join an open chat, or is in a listed group."""
    if user == bot.account:
        return True
    if any(each.user_id == user and str(each.chat) in scope for each in bot.requests.of(bot.account)):
        return True
    group_ids = _listed_ids(scope, "group")
    if "*" in group_ids:
        group_ids = [each for each in await bot.group_ids() if f"group:{each}" in scope][:_MOST_SEARCHED_GROUPS]
    for group_id in group_ids:
        if await bot.fetch_member(group_id, user):
            return True
    return False


def _listed_ids(scope: ChatScope, kind: str) -> list[str]:
    prefix = f"{kind}:"
    return [chat.removeprefix(prefix) for chat in scope.open_chats() or () if chat.startswith(prefix)]
