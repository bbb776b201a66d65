"""The operations that only read, other than a chat's history."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, InvalidArguments, Refusal
from doorward.sources.bots.catalog import results
from doorward.sources.bots.catalog.arguments import OPAQUE_ID, SWITCH, ArgumentSpec
from doorward.sources.bots.catalog.history import native_message
from doorward.sources.bots.catalog.results import PAGING, ResultShape, page, rows_where
from doorward.sources.bots.catalog.scope import guilds_with_open_channels, is_guild_open
from doorward.sources.bots.catalog.specs import (
    CHANNEL_ID,
    GROUP_ID,
    GUILD_ID,
    ONE_MEMBER,
    ONE_MESSAGE,
    SCENE_HINTS,
    STRANGERS,
    USER_ID,
    ActionForm,
    BotCall,
    OperationSpec,
)
from doorward.sources.bots.fields import as_id, as_number, as_object, as_text, nickname_of, objects
from doorward.sources.bots.messages import ChatMessage
from doorward.sources.bots.received import as_words, content_of, message_of_node, received_segments, unless_to_operator
from doorward.sources.bots.request_checks import refresh_requests
from doorward.sources.bots.requests import OpenRequest
from doorward.times import iso_time
from doorward.words import phrase

_NO_CACHE = {"no_cache": ArgumentSpec(SWITCH, "Slower.").optional()}
_FORWARD_ID = ArgumentSpec(OPAQUE_ID, "The id in a forward segment, as a string.")

_Read = Callable[[BotCall], Awaitable[JsonObject]]


async def _fetch(call: BotCall) -> object:
    params = {key: value for key, value in call.arguments.items() if key not in PAGING}
    if "channel_id" in params:
        params["guild_id"] = await call.bot.guild_of(params["channel_id"])
    return await call.send(params)


async def _fetch_rows(call: BotCall) -> list[JsonObject]:
    rows = await _fetch(call)
    if not isinstance(rows, list):
        raise CallFailed(f"The bot answered {call.spec.name} with something other than a list.", code="bot_error")
    return objects(rows)


def _read_one(shape: ResultShape) -> _Read:
    async def run(call: BotCall) -> JsonObject:
        data = shape.project(as_object(await _fetch(call)), call)
        call.bot.cache.learn_names([data])
        return {"data": data}

    return run


def _list_members(shape: ResultShape) -> _Read:
    async def run(call: BotCall) -> JsonObject:
        return await page(call, await _fetch_rows(call), shape)

    return run


def _list_chats(shape: ResultShape, kind: str, id_key: str) -> _Read:
    """For a list in which each row is a chat. Those outside the client's scope are left out."""

    async def run(call: BotCall) -> JsonObject:
        rows = await _fetch_rows(call)
        scope, guild_id = call.chats, call.arguments.get("guild_id")
        if scope is not None:
            rows = await rows_where(
                call, rows, lambda row: scope.allows(f"{kind}:{as_text(row.get(id_key))}", guild_id)
            )
        return await page(call, rows, shape)

    return run


async def _list_guilds(call: BotCall) -> JsonObject:
    rows = await _fetch_rows(call)
    scope = call.chats
    if scope is not None:
        listed = await guilds_with_open_channels(call.bot, scope)
        rows = await rows_where(call, rows, lambda row: is_guild_open(as_text(row.get("guild_id")), scope, listed))
    return await page(call, rows, results.GUILD)


async def _read_status(call: BotCall) -> JsonObject:
    status = as_object(await call.send({}))
    connection = call.bot.connection
    connection.note_status(status)
    return {"data": {"online": connection.state == "online", "good": status.get("good") is not False}}


async def _read_friend(call: BotCall) -> JsonObject:
    user_id = call.arguments["user_id"]
    friends = objects(await call.send({}))
    found = await rows_where(call, friends, lambda friend: as_id(friend.get("user_id")) == user_id)
    if not found:
        raise CallFailed(f"{user_id} is not a friend of the bot. Try get_user_info.", code="not_found")
    return {"data": results.FRIEND.project(found[0], call)}


async def fetch_message_in_scope(call: BotCall) -> tuple[JsonObject, ChatMessage]:
    raw, message = await call.bot.fetch_message(call.arguments["message_id"], call.seconds)
    # Checked again, because the bot may have given the id to another message since the gate asked.
    if call.chats is not None and (message.chat is None or str(message.chat) not in call.chats):
        raise Refusal("That message is outside this client's chats.", code="out_of_scope")
    return raw, message


async def _read_message(call: BotCall) -> JsonObject:
    raw, message = await fetch_message_in_scope(call)
    if call.native:
        return {"data": native_message(call, raw, message)}
    data: JsonObject = {"message_id": message.id, "time": as_number(raw.get("time"))}
    if message.chat is not None:
        data |= {"scene_type": message.chat.kind, "scene_id": message.chat.id}
    data["sender"] = {"id": message.sender, "name": message.sender_name}
    data["message"] = message.segments
    data["text"] = as_words(message.segments)
    return {"data": data}


async def _read_forward(call: BotCall) -> JsonObject:
    forward_id, cache = call.arguments["id"], call.bot.cache
    forward = as_object(await call.send({"id": forward_id}))
    posted_in = cache.forward_chats.get(forward_id)
    time_slice = call.bot.time_slice()
    rows = []
    for item in objects(forward.get("messages", forward.get("message"))):
        node = message_of_node(item)
        sender = as_object(node.get("sender")) or node
        segments = unless_to_operator(received_segments(content_of(node)))
        if posted_in:
            cache.learn_forwards(segments, posted_in)  # a forward inside it belongs to the same chats
        who = {"user_id": as_id(sender.get("user_id")), "nickname": nickname_of(sender)}
        rows.append({"sender": who, "time": as_number(node.get("time")), "message": segments})
        await time_slice.pause_if_spent()
    return {"data": {"messages": rows}}


def _arguments_of_get_forward_msg(params: JsonObject) -> JsonObject:
    ids = set(params.values())
    if len(ids) != 1:
        raise InvalidArguments("Invalid arguments: give the forward's id, once, as `id`.")
    return {"id": ids.pop()}


async def _list_requests(call: BotCall) -> JsonObject:
    bot = call.bot
    bot.requests.load()
    if bot.requests.problem:
        raise CallFailed(bot.requests.problem, code="storage")
    if bot.connection.state == "online":
        with suppress(DoorwardError):  # those that are kept can still be listed
            await refresh_requests(bot)
    time_slice = bot.time_slice()
    rows = []
    for request in bot.requests.of(bot.account):
        if call.chats is None or str(request.chat) in call.chats:
            rows.append(_request_row(call, request))
        await time_slice.pause_if_spent()
    result = await page(call, rows, results.REQUEST)
    if not bot.connection.hears_events or bot.hears_events_since is None:
        result["note"] = "The link brings no events now, so some may be missing."
    else:
        result["may_lack_requests_before"] = results.time_text(int(bot.hears_events_since))
    return result


def _request_row(call: BotCall, request: OpenRequest) -> JsonObject:
    names = call.bot.cache.names
    row = {
        "flag": request.flag,
        "request_type": "friend",
        "user_id": request.user_id or None,
        "invited_by": request.inviter_id or None,
        "nickname": names.get(("user", request.user_id)),
        "comment": request.comment,
        "time": iso_time(request.time),
    }
    if request.group_id:
        row["request_type"] = "group"
        row["type"] = "invitation" if request.is_invitation else "request"
        row["group_id"] = request.group_id
        row["group_name"] = names.get(("group", request.group_id))
    return row


READS = (
    OperationSpec(
        name="get_login_info",
        tier="read",
        about="The bot's own account.",
        summary=lambda words: phrase("Read the bot's account"),
        run=_read_one(results.LOGIN),
        action="get_login_info",
    ),
    OperationSpec(
        name="get_status",
        tier="read",
        about="Whether the bot is logged in and working.",
        summary=lambda words: phrase("Read the bot's status"),
        run=_read_status,
        action="get_status",
    ),
    OperationSpec(
        name="get_version",
        tier="read",
        about="The bot's software and its version.",
        summary=lambda words: phrase("Read the bot's version"),
        run=_read_one(results.VERSION),
        action="get_version_info",
    ),
    OperationSpec(
        name="get_user_info",
        tier="read",
        about="A user's name.",
        summary=lambda words: phrase("Read the profile of {user}", user=words.user),
        run=_read_one(results.USER),
        arguments={"user_id": USER_ID, **_NO_CACHE},
        action="get_stranger_info",
    ),
    OperationSpec(
        name="get_friend_list",
        tier="read",
        about="The bot's friends.",
        summary=lambda words: phrase("List the bot's friends"),
        run=_list_chats(results.FRIEND, "private", "user_id"),
        arguments={**_NO_CACHE, **PAGING},
        action="get_friend_list",
    ),
    OperationSpec(
        name="get_group_list",
        tier="read",
        about="The groups that the bot is in.",
        summary=lambda words: phrase("List the bot's groups"),
        run=_list_chats(results.GROUP, "group", "group_id"),
        arguments={**_NO_CACHE, **PAGING},
        action="get_group_list",
    ),
    OperationSpec(
        name="get_group_info",
        tier="read",
        about="A group's name and size.",
        summary=lambda words: phrase("Read about {chat}", chat=words.chat),
        run=_read_one(results.GROUP),
        arguments={"group_id": GROUP_ID, **_NO_CACHE},
        action="get_group_info",
    ),
    OperationSpec(
        name="get_group_member_list",
        tier="read",
        about=f"The members of a group. {STRANGERS}",
        summary=lambda words: phrase("List the members of {chat}", chat=words.chat),
        run=_list_members(results.MEMBER),
        arguments={"group_id": GROUP_ID, **_NO_CACHE, **PAGING},
        action="get_group_member_list",
    ),
    OperationSpec(
        name="get_group_member_info",
        tier="read",
        about="One member's name, card and role in a group.",
        summary=lambda words: phrase("Read about {user} in {chat}", user=words.user, chat=words.chat),
        run=_read_one(results.MEMBER),
        arguments={**ONE_MEMBER, **_NO_CACHE},
        action="get_group_member_info",
    ),
    OperationSpec(
        name="get_guild_list",
        tier="read",
        about="The guilds that the bot is in.",
        summary=lambda words: phrase("List the bot's guilds"),
        run=_list_guilds,
        arguments=PAGING,
    ),
    OperationSpec(
        name="get_guild_info",
        tier="read",
        about="A guild's name.",
        summary=lambda words: phrase("Read about {guild}", guild=words.guild),
        run=_read_one(results.GUILD),
        arguments={"guild_id": GUILD_ID},
    ),
    OperationSpec(
        name="get_guild_member_info",
        tier="read",
        about="One member of a guild.",
        summary=lambda words: phrase("Read about {user} in {guild}", user=words.user, guild=words.guild),
        run=_read_one(results.GUILD_MEMBER),
        arguments={"guild_id": GUILD_ID, "user_id": USER_ID},
    ),
    OperationSpec(
        name="get_channel_list",
        tier="read",
        about="The channels of a guild.",
        summary=lambda words: phrase("List the channels of {guild}", guild=words.guild),
        run=_list_chats(results.CHANNEL, "channel", "channel_id"),
        arguments={"guild_id": GUILD_ID, **PAGING},
    ),
    OperationSpec(
        name="get_channel_info",
        tier="read",
        about="A channel's name.",
        summary=lambda words: phrase("Read about {chat}", chat=words.chat),
        run=_read_one(results.CHANNEL),
        arguments={"channel_id": CHANNEL_ID},
    ),
    OperationSpec(
        name="get_channel_member_list",
        tier="read",
        about="The members of a channel.",
        summary=lambda words: phrase("List the members of {chat}", chat=words.chat),
        run=_list_members(results.GUILD_MEMBER),
        arguments={"channel_id": CHANNEL_ID, **PAGING},
    ),
    OperationSpec(
        name="list_requests",
        tier="read",
        about=f"Open friend and join requests, oldest first. {STRANGERS}",
        summary=lambda words: phrase("List the open requests"),
        run=_list_requests,
        arguments=PAGING,
        needs_link=False,
    ),
    OperationSpec(
        name="can_send_image",
        tier="read",
        about="Whether the bot's software can send images.",
        summary=lambda words: phrase("Ask whether the bot can send images"),
        run=_read_one(results.YES),
        action="can_send_image",
        is_tool=False,
    ),
    OperationSpec(
        name="can_send_record",
        tier="read",
        about="Whether the bot's software can send voice messages. Doorward never does.",
        summary=lambda words: phrase("Ask whether the bot can send voice messages"),
        run=_read_one(results.YES),
        action="can_send_record",
        is_tool=False,
    ),
    OperationSpec(
        name="get_friend_info",
        tier="read",
        about="One friend of the bot.",
        summary=lambda words: phrase("Read about the friend {user}", user=words.user),
        run=_read_friend,
        arguments={"user_id": USER_ID},
        part_of=("get_friend_list",),
    ),
    OperationSpec(
        name="get_message",
        tier="read",
        about=f"One message. {STRANGERS}",
        summary=lambda words: phrase("Read {message}", message=words.message),
        run=_read_message,
        arguments=ONE_MESSAGE,
        action="get_msg",
        ignored=SCENE_HINTS,
    ),
    OperationSpec(
        name="get_forward_msg",
        tier="read",
        about="The messages inside a forward.",
        summary=lambda words: phrase("Read the forward {id}", id=words.arguments["id"]),
        run=_read_forward,
        arguments={"id": _FORWARD_ID},
        is_tool=False,
        action_forms={
            "get_forward_msg": ActionForm(
                {"id": _FORWARD_ID.optional(), "message_id": _FORWARD_ID.optional()}, _arguments_of_get_forward_msg
            )
        },
    ),
)
