"""Reads what a bot sends, and judges its replies."""

import json
import re
from typing import Any

from pydantic_core import from_json

from doorward.api.messages import JsonObject
from doorward.errors import CallFailed, DoorwardError, OutcomeUnknown

LARGEST_FRAME = 32 << 20
TOKEN_REFUSED = 1403
_UNKNOWN_ACTION = (404, 1404, 10002)
# Lagrange's code for no answer from QQ, and OneBot 12's for a crashed handler and for network faults.
_NO_VERDICT = frozenset({9000, 20002, *range(33000, 34000)})
_TIMED_OUT = re.compile(r"time-?out|timed out|超时", re.IGNORECASE)
# Failures that can come after a write has taken effect: a broken link to the platform, go-cqhttp's missing receipt,
# and NapCat's not seeing a new card in time.
_UNCONFIRMED = re.compile(r"ECONNRESET|EPIPE|socket hang up|SEND_MSG_API_ERROR|未生效")
_CRASHED = 200  # with no text: Lagrange's answer to any exception, at whatever point


class LinkDown(DoorwardError):
    """Why there is no link to the bot."""

    code = "bot_down"


class WrongToken(LinkDown):
    def __init__(self) -> None:
        super().__init__("Wrong token: the bot refused it. Give the right one with `doorward bot set-token`.")


def read_frame(frame: bytes) -> JsonObject | None:
    """None for anything but a JSON object."""
    try:
        value = from_json(frame, allow_inf_nan=False)
    except ValueError:
        value = _read_broken_text(frame)
    return value if isinstance(value, dict) else None


def _read_broken_text(frame: bytes) -> Any:
    """QQ cuts names in the middle of an emoji, and one such name must not cost a whole member list."""
    try:
        mended = json.dumps(json.loads(frame.decode(errors="replace")), ensure_ascii=False)
        return from_json(mended.encode(errors="replace"), allow_inf_nan=False)
    except (ValueError, RecursionError):
        return None


def is_reply(frame: JsonObject) -> bool:
    return "retcode" in frame and "post_type" not in frame


def data_of(action: str, reply: JsonObject) -> Any:
    """Raises `CallFailed`, or `OutcomeUnknown` when the bot itself does not know."""
    status, retcode = reply.get("status"), reply.get("retcode")
    if not isinstance(retcode, int):
        raise OutcomeUnknown(f"The bot's answer to {action} is not a OneBot reply.")
    if (status, retcode) in (("ok", 0), ("async", 1)):
        return reply.get("data")
    if retcode in _UNKNOWN_ACTION:
        raise CallFailed(f"This bot does not implement {action}.", code="unsupported")
    texts = (
        reply.get("wording"),
        reply.get("message"),
        reply.get("msg"),
        None if status in ("ok", "failed") else status,
    )
    causes = [text.strip() for text in texts if isinstance(text, str) and text.strip()]
    cause = causes[0] if causes else "it gave no reason"
    is_in_doubt = any(map(_UNCONFIRMED.search, causes)) if causes else retcode == _CRASHED
    if retcode in _NO_VERDICT or _TIMED_OUT.search(cause) or (is_in_doubt and not action.startswith(("get_", "can_"))):
        raise OutcomeUnknown(f"The bot got no verdict on {action} from its platform (retcode {retcode}): {cause}")
    raise CallFailed(f"The bot failed {action} (retcode {retcode}): {cause}", code="bot_error", retcode=retcode)
