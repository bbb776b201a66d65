"""Keeps the open requests true by asking the bot, which reports neither a missed request nor another admin's answer."""

import time
from dataclasses import replace

from doorward.errors import DoorwardError, Refusal
from doorward.sources.bots.bot import Bot
from doorward.sources.bots.requests import ListedRequest, OpenRequest
from doorward.words import phrase

_LONGEST_COMMENT = 1000
_SAME_REQUEST_SECONDS = 60


async def refresh_requests(bot: Bot) -> dict[str, bool]:
    """Closes the answered join requests and adds the missed ones. Raises `DoorwardError` if the bot cannot be asked.

    Gives whether each request that the bot knows of is open, by `Dialect.request_key`.
    """
    await bot.connection.wait_while_connecting()
    dialect, account = bot.dialect, bot.account
    if dialect.mixes_invitations:
        await _correct_invitations(bot)
    kept = [each for each in bot.requests.of(account) if each.group_id]
    report = await dialect.check_requests(bot.send_action, kept)
    if bot.account != account:
        return {}
    # Only those that were kept before the bot was asked: someone who has asked again since may have the same flag.
    answered = {each for each in kept if report.states.get(dialect.request_key(each.flag)) is False}
    bot.requests.close(answered.__contains__)
    for listed in sorted(report.unanswered, key=lambda each: each.time):
        _add_if_missed(bot, listed)
    return report.states


async def check_can_be_answered(bot: Bot, flag: str) -> None:
    """Raises `Refusal` if the join request has been answered, or if the bot might take the flag for another."""
    try:
        states = await refresh_requests(bot)
    except DoorwardError:
        bot.connection.check_reachable()
        states = {}
    is_open = states.get(bot.dialect.request_key(flag))
    if is_open is False:
        raise Refusal(phrase("Not sent: that request is no longer open. See list_requests."), code="request_closed")
    if is_open is None and bot.dialect.guesses_at_flag(flag):
        raise Refusal(
            "Not sent: that request is not known to be open, and this bot would answer another in its place. "
            "See list_requests.",
            code="request_closed",
        )


async def add_unclear_invitation(bot: Bot, request: OpenRequest) -> None:
    """For a bot that reports an invitation to itself, and a member's invitation of someone else, in the same words."""
    try:
        is_for_another = request.group_id in await bot.group_ids()
    except DoorwardError:
        is_for_another = True  # the reading that makes the operator more careful
    bot.requests.add(_as_invitation_of_another(request) if is_for_another else request)


def kept_comment(bot: Bot, comment: str) -> str:
    return bot.cache.redacted_start(comment)[:_LONGEST_COMMENT]


async def _correct_invitations(bot: Bot) -> None:
    """An invitation to a group that the bot is in cannot be for the bot."""
    invitations = [each for each in bot.requests.of(bot.account) if each.is_invitation]
    if not invitations:
        return
    group_ids = await bot.group_ids()
    for each in invitations:
        if each.group_id in group_ids:
            bot.requests.correct(each, _as_invitation_of_another(each))


def _as_invitation_of_another(request: OpenRequest) -> OpenRequest:
    return replace(request, user_id="", is_invitation=False, inviter_id=request.user_id or "0")


def _add_if_missed(bot: Bot, listed: ListedRequest) -> None:
    if not (listed.flag and listed.user_id and listed.group_id):
        return
    bot.cache.learn("user", listed.user_id, listed.nickname)
    bot.cache.learn("group", listed.group_id, listed.group_name)
    key = bot.dialect.request_key(listed.flag)
    if bot.requests.just_answered.get(key):
        return  # the bot's list lags behind
    request = OpenRequest(
        account=bot.account,
        flag=listed.flag,
        user_id=listed.user_id,
        group_id=listed.group_id,
        is_invitation=listed.is_invitation,
        comment=kept_comment(bot, listed.comment),
        time=listed.time or time.time(),
    )
    for each in bot.requests.earlier_ones(request):
        if bot.dialect.request_key(each.flag) == key or listed.time < each.time + _SAME_REQUEST_SECONDS:
            return
    bot.requests.add(request)
