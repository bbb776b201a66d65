"""Looks whether a change took effect, on a bot that answers `ok` even when its platform has refused."""

import asyncio
import time
from contextlib import suppress

from doorward.api.messages import JsonObject
from doorward.errors import DoorwardError, OutcomeUnknown
from doorward.sources.bots.catalog.specs import BotCall
from doorward.sources.bots.fields import as_id, as_text, objects
from doorward.sources.bots.request_checks import refresh_requests
from doorward.sources.bots.undo import SETTINGS, is_same_value, present_value
from doorward.words import phrase

_PAUSES_SECONDS = (0, 0.25, 0.5, 1, 1.25)  # before each look, since a bot learns of a change a moment after it
_LOOK_SECONDS = 3


async def check_took_effect(call: BotCall) -> None:
    """Raises `OutcomeUnknown` if the bot goes on showing otherwise. It is no failure, as the bot may only be behind."""
    if call.spec.name not in call.bot.dialect.unchecked_changes:
        return
    for pause in _PAUSES_SECONDS:
        await asyncio.sleep(pause)
        seems_refused = False
        # The change has been sent, so a look-up's own refusal or failure must not stand for it.
        with suppress(DoorwardError, TimeoutError):
            async with asyncio.timeout(_LOOK_SECONDS):
                seems_refused = await _seems_refused(call)
        if not seems_refused:
            return
    raise OutcomeUnknown(
        phrase("The bot answered ok, but does not show the change. QQ may have refused it: check the bot's rights.")
    )


async def _seems_refused(call: BotCall) -> bool:
    bot, arguments = call.bot, call.arguments
    match call.spec.name:
        case "kick_group_member":
            member = arguments["group_id"], arguments["user_id"]
            return not bot.cache.departures.get(member) and await bot.fetch_member(*member, fresh=True) is not None
        case "leave_group":
            groups = objects(await bot.send("get_group_list", {"no_cache": True}))
            is_listed = any(as_id(group.get("group_id")) == arguments["group_id"] for group in groups)
            return is_listed and not bot.cache.departures.get((arguments["group_id"], bot.account))
        case "handle_group_request":
            return await _is_request_still_open(call)
        case "handle_friend_request":
            return bool(arguments["approve"]) and await _is_still_no_friend(call)
        case "set_group_special_title":
            return await _own_role(call) in ("member", "admin")
        case _:
            return await _shows_another_value(call)


async def _is_request_still_open(call: BotCall) -> bool:
    bot, flag = call.bot, call.arguments["flag"]
    if bot.requests.with_flag(bot.account, flag, to_group=True) is None:
        return False  # the notice of the joining has closed it
    states = await refresh_requests(bot)
    return states.get(bot.dialect.request_key(flag)) is True


async def _is_still_no_friend(call: BotCall) -> bool:
    bot = call.bot
    request = bot.requests.with_flag(bot.account, call.arguments["flag"], to_group=False)
    if request is None:
        return False  # the notice of the new friend has closed it
    friends = objects(await bot.send("get_friend_list", {"no_cache": True}))
    return not any(as_id(friend.get("user_id")) == request.user_id for friend in friends)


async def _shows_another_value(call: BotCall) -> bool:
    operation, arguments, cache = call.spec.name, call.arguments, call.bot.cache
    member = arguments["group_id"], arguments.get("user_id")
    wanted = arguments[SETTINGS[operation]]
    noticed = None
    if operation == "mute_group_member":
        wanted, noticed = wanted and int(time.time()) + wanted, cache.new_mute_ends.get(member)
    elif operation == "set_group_admin":
        noticed = cache.new_admins.get(member)
    if noticed is not None and is_same_value(operation, noticed, wanted):
        return False
    owner: JsonObject = {key: arguments[key] for key in ("group_id", "user_id") if key in arguments}
    shown = await present_value(call.bot, operation, owner)
    if shown is None:
        return await _own_role(call) == "member"
    return not is_same_value(operation, shown, wanted)


async def _own_role(call: BotCall) -> str:
    own = await call.bot.fetch_member(call.arguments["group_id"], call.bot.account, fresh=True)
    return as_text(own and own.get("role"))
