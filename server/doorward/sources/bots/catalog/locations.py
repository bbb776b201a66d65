"""Which chat a call concerns and whom, however its arguments say so."""

from typing import NamedTuple

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed
from doorward.gate.replay.look_ups import NotOnRecord, ReplayedCall, replayed_call
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.messages import Chat, ChatMessage
from doorward.sources.bots.requests import OpenRequest


class CallLocation(NamedTuple):
    chats: tuple[Chat, ...] = ()  # several only for a forward that was posted in several
    user: str = ""


def location_of_message(message: ChatMessage) -> CallLocation:
    return CallLocation((message.chat,) if message.chat else (), message.sender)


def is_request_open(bot: Bot, arguments: JsonObject) -> bool:
    return bot.requests.with_flag(bot.account, arguments["flag"], to_group="type" in arguments) is not None


def request_of(bot: Bot, arguments: JsonObject) -> OpenRequest | None:
    """The one that a call's `flag` names, also if it was closed lately. Only a group request's answer has a `type`."""
    flag, to_group = arguments["flag"], "type" in arguments
    request = bot.requests.with_flag(bot.account, flag, to_group=to_group)
    return request or bot.requests.closed_with_flag(bot.account, flag, to_group=to_group)


def stated_location(arguments: JsonObject) -> CallLocation:
    """What the arguments say outright."""
    if "scene_id" in arguments:
        chat = Chat(arguments["scene_type"], arguments["scene_id"])
        return CallLocation((chat,), chat.id if chat.kind == "private" else "")
    user = arguments.get("user_id", "")
    if "group_id" in arguments:
        return CallLocation((Chat("group", arguments["group_id"]),), user)
    if "channel_id" in arguments:
        return CallLocation((Chat("channel", arguments["channel_id"]),), user)
    if user and "guild_id" not in arguments:
        return CallLocation((Chat("private", user),), user)
    return CallLocation((), user)


def remembered_location(bot: Bot, arguments: JsonObject) -> CallLocation:
    """Also what is remembered about a message id, a forward's `id` or a request's flag. It may be empty."""
    if "message_id" in arguments:
        chat = bot.cache.message_chats.get(arguments["message_id"])
        return CallLocation((chat,) if chat else ())
    if "id" in arguments:
        return CallLocation(tuple(bot.cache.forward_chats.get(arguments["id"]) or ()))
    if "flag" in arguments:
        request = request_of(bot, arguments)
        if request is not None:
            return CallLocation((request.chat,), request.user_id)
    return stated_location(arguments)


async def verified_location(bot: Bot, arguments: JsonObject) -> CallLocation:
    """For scopes and rules. Raises `CallFailed` if the call concerns a chat that cannot be found out."""
    replayed = replayed_call.get()
    if replayed is not None and not {"message_id", "id", "flag"}.isdisjoint(arguments):
        return _recorded_location(replayed, arguments)
    if "message_id" in arguments and bot.dialect.can_fetch_messages:
        _, message = await bot.fetch_message(arguments["message_id"])  # not from the cache, since bots reuse ids
        location = location_of_message(message)
    else:
        location = remembered_location(bot, arguments)
    if location.chats:
        return location
    if "flag" in arguments:
        raise CallFailed("Doorward has kept no open request with that flag. See list_requests.")
    if "message_id" in arguments or "id" in arguments:
        raise CallFailed("It is not known which chat that id belongs to. Read the chat's history first.")
    return location


def _recorded_location(replayed: ReplayedCall, arguments: JsonObject) -> CallLocation:
    """The record knows the call's own chat, but not that of a message which it quotes."""
    kind, _, chat_id = (replayed.target or "").partition(":")
    if arguments is not replayed.arguments or not chat_id:
        raise NotOnRecord
    replayed.is_chat_from_record = True
    return CallLocation((Chat(kind, chat_id),))


async def location_for_rules(bot: Bot, arguments: JsonObject) -> JsonObject:
    """Every key by which a rule may name the call's chat and person, each with a list of its values."""
    location = await verified_location(bot, arguments)
    values: dict[str, list[str]] = {}
    if location.user:
        values["user_id"] = [location.user]
    for chat in location.chats:
        keys = {"scene_type": chat.kind, "scene_id": chat.id, chat.id_key: chat.id, "target": str(chat)}
        if chat.kind == "channel":
            keys["guild_id"] = await bot.guild_of(chat.id)
        for key, value in keys.items():
            values.setdefault(key, []).append(value)
    return values
