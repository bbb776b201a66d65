"""Where a call acts and on whom, however its arguments say so, and whether that is inside a chat scope."""

from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, Refusal
from doorward.gate.policy.chats import ChatScope
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.cache import Chat
from doorward.sources.bots.content import ids_in, outgoing
from doorward.sources.bots.requests import OpenRequest


class CallLocation(NamedTuple):
    chats: tuple[Chat, ...] = ()  # several only for a forward that was posted in several
    user: str = ""


def stated_location(arguments: JsonObject) -> CallLocation:
    """What the arguments say outright."""
    user = arguments.get("user_id", "")
    if "scene_id" in arguments:
        chat = Chat(arguments["scene_type"], arguments["scene_id"])
        return CallLocation((chat,), chat.id if chat.kind == "private" else "")
    for kind in "group", "channel":
        if key := arguments.get(f"{kind}_id"):
            return CallLocation((Chat(kind, key),), user)
    return CallLocation((Chat("private", user),) if user and "guild_id" not in arguments else (), user)


def kept_request(bot: Bot, arguments: JsonObject) -> OpenRequest | None:
    return bot.request_with(arguments["flag"], to_group="type" in arguments)


def remembered_location(bot: Bot, arguments: JsonObject) -> CallLocation:
    """The same, or what is remembered about a message id, forward id or flag. It may be empty."""
    if "message_id" in arguments:
        chat = bot.cache.message_chats.get(arguments["message_id"])
        return CallLocation((chat,) if chat else ())
    if "id" in arguments:
        return CallLocation(tuple(bot.cache.forward_chats.get(arguments["id"]) or ()))
    if "flag" in arguments and (request := kept_request(bot, arguments)):
        return CallLocation((request.chat,), request.user_id)
    return stated_location(arguments)


async def true_location(bot: Bot, arguments: JsonObject) -> CallLocation:
    """Raises `CallFailed` if the call is bound to a chat that cannot be found out."""
    if "message_id" in arguments and bot.config.protocol == 11:  # asked anew, since ids are reused
        _, message = await bot.fetch_message(arguments["message_id"])
        location = CallLocation((message.chat,) if message.chat else (), message.sender)
    else:
        location = remembered_location(bot, arguments)
    if not location.chats:
        if "flag" in arguments:
            raise CallFailed("Doorward has kept no open request with that flag. See list_requests.")
        if "message_id" in arguments or "id" in arguments:
            raise CallFailed("It is not known which chat that id belongs to. Read the chat's history first.")
    return location


async def spellings(bot: Bot, arguments: JsonObject) -> JsonObject:
    """Every key by which a rule may name the call's chat and person."""
    location = await true_location(bot, arguments)
    found: dict[str, list[str]] = {"user_id": [location.user]} if location.user else {}
    for chat in location.chats:
        keys = {"scene_type": chat.kind, "scene_id": chat.id}
        keys["user_id" if chat.kind == "private" else f"{chat.kind}_id"] = chat.id
        if chat.kind == "channel":
            keys["guild_id"] = await bot.guild_of(chat.id)
        for key, value in keys.items():
            found.setdefault(key, []).append(value)
    return found


async def confine(bot: Bot, operation: str, arguments: JsonObject, chats: ChatScope) -> None:
    """Lists are let through, and filtered when they run. The refusal never says where an id really belongs."""
    try:
        is_inside = await _is_inside(bot, operation, arguments, chats)
    except CallFailed:
        is_inside = False
    if not is_inside:
        own = chats.open_chats()
        named = "" if own is None else f" ({', '.join(own) or 'none'})"
        raise Refusal(
            f"That is not known to be inside this client's chats{named}. Take ids from "
            "their history, events or list_requests. Only the operator can widen the scope.",
            code="out_of_scope",
        )


async def _is_inside(bot: Bot, operation: str, arguments: JsonObject, chats: ChatScope) -> bool:
    if "guild_id" in arguments:
        return chats.listed is None or arguments["guild_id"] in await bot.guilds_with(chats)
    location = await true_location(bot, arguments)
    if location.chats and not any(str(chat) in chats for chat in location.chats):
        return operation == "get_user_info" and await _is_met_in(bot, location.user, chats)
    # A reply shows the message that it answers.
    for message_id in ids_in(outgoing(arguments.get("message", "")), "reply"):
        if not any(str(chat) in chats for chat in (await true_location(bot, {"message_id": message_id})).chats):
            return False
    return True


async def _is_met_in(bot: Bot, user: str, chats: ChatScope) -> bool:
    applicants = {each.user_id for each in bot.requests.of(bot.account) if str(each.chat) in chats}
    if user == bot.account or user in applicants:
        return True
    for kind, _, key in (chat.partition(":") for chat in chats.open_chats() or ()):
        if kind == "group" and (bot.config.protocol == 12 or key.isdecimal()) and await bot.member(key, user):
            return True
    return False
