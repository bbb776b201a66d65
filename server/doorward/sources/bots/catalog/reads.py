"""The operations that only read."""

from collections.abc import Awaitable, Callable

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, InvalidArguments, Refusal
from doorward.sources.bots import fields as shapes
from doorward.sources.bots.catalog.arguments import OPAQUE_ID, SWITCH, ArgumentSpec
from doorward.sources.bots.catalog.history import native_message
from doorward.sources.bots.catalog.results import PAGING, page
from doorward.sources.bots.catalog.specs import (
    CHANNEL_ID,
    GROUP_ID,
    GUILD_ID,
    ONE_MESSAGE,
    SCENE_HINTS,
    USER_ID,
    ActionForm,
    BotCall,
    OperationSpec,
)
from doorward.sources.bots.content import as_words, received
from doorward.sources.bots.fields import ResultShape, as_id, as_number, as_object, nickname_of, objects
from doorward.times import iso_time

_FRESH = {"no_cache": ArgumentSpec(SWITCH, "Ask the platform, not the bot's cache. Slower.").optional()}
_MEMBER = {"group_id": GROUP_ID, "user_id": USER_ID}
_FORWARD_ID = ArgumentSpec(OPAQUE_ID, "The id in a forward segment, as a string.")

Run = Callable[[BotCall], Awaitable[JsonObject]]


async def _params(call: BotCall) -> JsonObject:
    params = {key: value for key, value in call.arguments.items() if key not in PAGING}
    if call.bot.config.protocol == 12:
        params.pop("no_cache", None)
    if "channel_id" in params:
        params["guild_id"] = await call.bot.guild_of(params["channel_id"])
    return params


def _one(shape: ResultShape) -> Run:
    async def run(call: BotCall) -> JsonObject:
        data = shape.project(as_object(await call.send(await _params(call))), native=call.native)
        call.bot.cache.learn_names([data])
        return {"data": data}

    return run


async def _rows(call: BotCall) -> list[JsonObject]:
    if not isinstance(rows := await call.send(await _params(call)), list):
        raise CallFailed(f"The bot answered {call.spec.name} with something other than a list.", code="bot_error")
    return objects(rows)


def _many(shape: ResultShape, scene: str | None = None, key: str = "") -> Run:
    """With `scene`, each row is a chat, whose id is under `key`."""

    async def run(call: BotCall) -> JsonObject:
        rows = await _rows(call)
        if scene is not None and call.chats is not None:
            rows = [row for row in rows if call.may_see(scene, row.get(key))]
        return page(call, rows, shape)

    return run


async def _guilds(call: BotCall) -> JsonObject:
    rows = await _rows(call)
    if call.chats is not None and call.chats.listed is not None:
        own = await call.bot.guilds_with(call.chats)
        rows = [row for row in rows if row.get("guild_id") in own]
    return page(call, rows, shapes.GUILD)


async def _status(call: BotCall) -> JsonObject:
    status, connection = as_object(await call.send()), call.bot.connection
    connection.note_status(status)
    return {"data": {"online": connection.state == "online", "good": status.get("good") is not False}}


async def _friend(call: BotCall) -> JsonObject:
    for friend in objects(await call.send({})):
        if as_id(friend.get("user_id")) == call.arguments["user_id"]:
            return {"data": shapes.FRIEND.project(friend, native=False)}
    raise CallFailed(f"{call.arguments['user_id']} is not a friend of the bot. Try get_user_info.", code="not_found")


async def _message(call: BotCall) -> JsonObject:
    raw, message = await call.bot.fetch_message(call.arguments["message_id"], call.seconds)
    if call.chats is not None and str(message.chat) not in call.chats:
        raise Refusal("That message is outside this client's chats.", code="out_of_scope")
    if call.native:
        return {"data": native_message(raw, message)}
    scene = {"scene_type": message.chat.kind, "scene_id": message.chat.id} if message.chat else {}
    sender = {"id": message.sender, "name": message.sender_name}
    content = {"message": message.segments, "text": as_words(message.segments)}
    return {
        "data": {"message_id": message.id, "time": as_number(raw.get("time")), **scene, "sender": sender, **content}
    }


async def _forward(call: BotCall) -> JsonObject:
    forward_id, cache = call.arguments["id"], call.bot.cache
    found = as_object(await call.send({"id": forward_id}))
    rows = []
    for item in objects(found.get("messages", found.get("message"))):
        node = as_object(item.get("data")) if item.get("type") == "node" else item
        sender = as_object(node.get("sender")) or node
        segments = received(node.get("content", node.get("message")))
        if chats := cache.forward_chats.get(forward_id):
            cache.learn_forwards(segments, chats)
        who = {"user_id": as_id(sender.get("user_id")), "nickname": nickname_of(sender)}
        rows.append({"sender": who, "time": as_number(node.get("time")), "message": segments})
    return {"data": {"messages": rows}}


def _either_id(params: JsonObject) -> JsonObject:
    if len(ids := set(params.values())) != 1:
        raise InvalidArguments("Invalid arguments: give the forward's id, once, as `id`.")
    return {"id": ids.pop()}


async def _requests(call: BotCall) -> JsonObject:
    requests, names = call.bot.requests, call.bot.cache.names
    requests.load()
    if requests.problem:
        raise CallFailed(requests.problem, code="storage")
    rows = [
        {
            "flag": each.flag,
            "request_type": "group" if each.group_id else "friend",
            "type": ("invitation" if each.is_invitation else "request") if each.group_id else None,
            "user_id": each.user_id,
            "nickname": names.get(("user", each.user_id)),
            "group_id": each.group_id or None,
            "group_name": names.get(("group", each.group_id)),
            "comment": each.comment,
            "time": iso_time(each.time),
        }
        for each in requests.of(call.bot.account)
        if call.may_see(*each.chat)
    ]
    gap = {} if call.bot.connection.hears_events else {"note": "The link brings no events now, so some may be missing."}
    return page(call, rows, shapes.REQUEST) | gap


def _read(
    name: str, about: str, summary: str, run: Run, v11: str | None, v12: str, **arguments: ArgumentSpec
) -> OperationSpec:
    """One whose OneBot 11 action, if it has one, takes the same arguments."""
    wire = {11: v11, 12: v12} if v11 else {12: v12}
    actions = {v11: None} if v11 else {}
    return OperationSpec(
        name=name, tier="read", about=about, summary=summary, run=run, wire=wire, arguments=arguments, actions=actions
    )


def _capability(name: str, what: str) -> OperationSpec:
    return OperationSpec(
        name=name,
        tier="read",
        about=f"Whether the bot's software can send {what}. Doorward never does.",
        summary=f"Ask whether the bot can send {what}",
        run=_one(shapes.YES),
        wire={11: name},
        actions={name: None},
        is_tool=False,
    )


READS = (
    _read(
        "get_login_info",
        "The bot's own account.",
        "Read the bot's account",
        _one(shapes.LOGIN),
        "get_login_info",
        "get_self_info",
    ),
    _read(
        "get_status",
        "Whether the bot is logged in and working.",
        "Read the bot's status",
        _status,
        "get_status",
        "get_status",
    ),
    _read(
        "get_version",
        "The bot's software and its version.",
        "Read the bot's version",
        _one(shapes.VERSION),
        "get_version_info",
        "get_version",
    ),
    _read(
        "get_user_info",
        "A user's name.",
        "Read the profile of {user}",
        _one(shapes.USER),
        "get_stranger_info",
        "get_user_info",
        user_id=USER_ID,
        **_FRESH,
    ),
    _read(
        "get_friend_list",
        "The bot's friends.",
        "List the bot's friends",
        _many(shapes.FRIEND, "private", "user_id"),
        "get_friend_list",
        "get_friend_list",
        **_FRESH,
        **PAGING,
    ),
    _read(
        "get_group_list",
        "The groups that the bot is in.",
        "List the bot's groups",
        _many(shapes.GROUP, "group", "group_id"),
        "get_group_list",
        "get_group_list",
        **_FRESH,
        **PAGING,
    ),
    _read(
        "get_group_info",
        "A group's name and size.",
        "Read about {chat}",
        _one(shapes.GROUP),
        "get_group_info",
        "get_group_info",
        group_id=GROUP_ID,
        **_FRESH,
    ),
    _read(
        "get_group_member_list",
        "The members of a group.",
        "List the members of {chat}",
        _many(shapes.MEMBER),
        "get_group_member_list",
        "get_group_member_list",
        group_id=GROUP_ID,
        **_FRESH,
        **PAGING,
    ),
    _read(
        "get_group_member_info",
        "One member's name, card and role in a group.",
        "Read about {user} in {chat}",
        _one(shapes.MEMBER),
        "get_group_member_info",
        "get_group_member_info",
        **_MEMBER,
        **_FRESH,
    ),
    _read(
        "get_guild_list",
        "The guilds that the bot is in.",
        "List the bot's guilds",
        _guilds,
        None,
        "get_guild_list",
        **PAGING,
    ),
    _read(
        "get_guild_info",
        "A guild's name.",
        "Read about {guild}",
        _one(shapes.GUILD),
        None,
        "get_guild_info",
        guild_id=GUILD_ID,
    ),
    _read(
        "get_guild_member_info",
        "One member of a guild.",
        "Read about {user} in {guild}",
        _one(shapes.GUILD_MEMBER),
        None,
        "get_guild_member_info",
        guild_id=GUILD_ID,
        user_id=USER_ID,
    ),
    _read(
        "get_channel_list",
        "The channels of a guild.",
        "List the channels of {guild}",
        _many(shapes.CHANNEL, "channel", "channel_id"),
        None,
        "get_channel_list",
        guild_id=GUILD_ID,
        **PAGING,
    ),
    _read(
        "get_channel_info",
        "A channel's name.",
        "Read about {chat}",
        _one(shapes.CHANNEL),
        None,
        "get_channel_info",
        channel_id=CHANNEL_ID,
    ),
    _read(
        "get_channel_member_list",
        "The members of a channel.",
        "List the members of {chat}",
        _many(shapes.GUILD_MEMBER),
        None,
        "get_channel_member_list",
        channel_id=CHANNEL_ID,
        **PAGING,
    ),
    OperationSpec(
        name="list_requests",
        tier="read",
        about="Friend and join requests that are still open, oldest first, each with the flag that answers it.",
        summary="List the open requests",
        run=_requests,
        wire={11: ""},
        arguments=PAGING,
        needs_link=False,
    ),
    _capability("can_send_image", "images"),
    _capability("can_send_record", "voice messages"),
    OperationSpec(
        name="get_friend_info",
        tier="read",
        about="One friend of the bot.",
        summary="Read about the friend {user}",
        run=_friend,
        wire={11: "get_friend_list", 12: "get_friend_list"},
        arguments={"user_id": USER_ID},
        also=("get_friend_list",),
    ),
    OperationSpec(
        name="get_message",
        tier="read",
        about="One message, by its id.",
        summary="Read {message}",
        run=_message,
        wire={11: "get_msg"},
        arguments=ONE_MESSAGE,
        ignored=SCENE_HINTS,
        actions={"get_msg": None},
    ),
    OperationSpec(
        name="get_forward_msg",
        tier="read",
        about="The messages inside a forward.",
        summary="Read the forward {id}",
        run=_forward,
        wire={11: "get_forward_msg"},
        arguments={"id": _FORWARD_ID},
        is_tool=False,
        actions={
            "get_forward_msg": ActionForm(
                {"id": _FORWARD_ID.optional(), "message_id": _FORWARD_ID.optional()}, _either_id
            )
        },
    ),
)
