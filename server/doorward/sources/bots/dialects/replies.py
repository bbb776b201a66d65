"""Judges a bot's reply: done, failed, or unknown.

The signs of every implementation are tested on every bot. Taking a failure for an unknown outcome costs a question to
the operator; the opposite mistake could send a message twice.
"""

import re
from typing import Any

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, OutcomeUnknown
from doorward.words import phrase

_UNKNOWN_ACTION = (404, 1404, 10002)
# Lagrange's code for no answer from QQ, and OneBot 12's for a crashed handler and for network faults.
_NO_VERDICT = frozenset({9000, 20002, *range(33000, 34000)})
_TIMED_OUT = re.compile(r"time-?out|timed out|超时", re.IGNORECASE)
# Failures that can come after a write has taken effect: a broken link to the platform, go-cqhttp's missing receipt,
# NapCat's not seeing a new card in time, and each bot's words for a notice to which QQ's web API gave no answer.
_UNCONFIRMED = re.compile(
    r"ECONNRESET|EPIPE|socket hang up|SEND_MSG_API_ERROR|未生效"
    r"|fetch failed|HTTP error! Status: 5|设置群公告失败(?:,错误信息:undefined|: 未知错误)"
)
_CRASHED = 200  # with no text: Lagrange's answer to any exception, at whatever point
_LONGEST_CAUSE = 1 << 16


def data_of(action: str, reply: JsonObject) -> Any:
    """Raises `CallFailed`, or `OutcomeUnknown` when the bot itself does not know."""
    status, retcode = reply.get("status"), reply.get("retcode")
    if not isinstance(retcode, int):
        raise OutcomeUnknown(phrase("The bot's answer to {action} is not a OneBot reply.", action=action))
    if (status, retcode) in (("ok", 0), ("async", 1)):
        return reply.get("data")
    if retcode in _UNKNOWN_ACTION:
        raise CallFailed(phrase("This bot does not implement {action}.", action=action), code="unsupported")
    causes = _causes_in(reply)
    cause = causes[0] if causes else phrase("it gave no reason")
    is_write = not action.startswith(("get_", "_get_", "can_"))
    if retcode in _NO_VERDICT or _TIMED_OUT.search(cause) or (is_write and _may_follow_the_effect(retcode, causes)):
        raise OutcomeUnknown(
            phrase(
                "The bot got no verdict on {action} from its platform (retcode {retcode}): {cause}",
                action=action,
                retcode=retcode,
                cause=cause,
            )
        )
    raise CallFailed(
        phrase("The bot failed {action} (retcode {retcode}): {cause}", action=action, retcode=retcode, cause=cause),
        code="bot_error",
        retcode=retcode,
    )


def _causes_in(reply: JsonObject) -> list[str]:
    """Each implementation explains a failure under a key of its own. The clearest comes first."""
    texts = [reply.get("wording"), reply.get("message"), reply.get("msg")]
    if reply.get("status") not in ("ok", "failed"):
        texts.append(reply.get("status"))
    stripped = [text[:_LONGEST_CAUSE].strip() for text in texts if isinstance(text, str)]
    return [text for text in stripped if text]


def _may_follow_the_effect(retcode: int, causes: list[str]) -> bool:
    if not causes:
        return retcode == _CRASHED
    return any(_UNCONFIRMED.search(cause) for cause in causes)
