"""Projects a bot's objects onto known keys, which leaves out phone numbers, paths and whatever a new version adds."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_json

from doorward.api.messages import JsonObject
from doorward.redaction import TOOL_BOUNDS
from doorward.redaction.limits import CONTAINERS

# Less than the output cap, because a mask can be longer than what it hides, and a batch adds its own wrapping.
_PAGE_BYTES = TOOL_BOUNDS.max_bytes // 2
_PAGE_NODES = TOOL_BOUNDS.max_nodes - 64
# Tuples, because a union is built anew for each field of each row.
_WORDS = (str, int)
_SCALARS = (str, int, float)
_IN_ONEBOT_12 = {"nickname": "user_name", "card": "user_displayname", "remark": "user_remark"}


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return str(value) if isinstance(value, _WORDS) else ""


def as_id(value: Any) -> str:
    """Empty for the 0 that stands for nobody."""
    return as_text(value or None)


def as_number(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and abs(value) < 2**63 else 0


def nickname_of(person: JsonObject) -> str:
    return as_text(person.get("nickname") or person.get("user_name"))


class ResultShape(NamedTuple):
    """One kind of object, as `call_action` gives it (OneBot 11's keys) and as the named tools do (OneBots')."""

    native: tuple[str, ...]
    named: Mapping[str, str]  # each key, with the OneBot 11 key that fills it

    def project(self, raw: JsonObject, *, native: bool) -> JsonObject:
        projected = {}
        for key, origin in zip(self.native, self.native, strict=True) if native else self.named.items():
            value = raw.get(origin if origin in raw else _IN_ONEBOT_12.get(origin, origin))
            if isinstance(value, _SCALARS):
                projected[key] = str(value) if not native and key.endswith("_id") else value
        return projected


def _shape(native: str, named: str | None = None) -> ResultShape:
    keys = (named or native).split()
    return ResultShape(tuple(native.split()), {key: "nickname" if key == "user_name" else key for key in keys})


LOGIN = _shape("user_id nickname", "user_id user_name")
USER = _shape("user_id nickname sex age", "user_id user_name")
FRIEND = _shape("user_id nickname remark", "user_id user_name remark")
GROUP = _shape("group_id group_name member_count max_member_count", "group_id group_name member_count")
MEMBER = _shape(
    "group_id user_id nickname card sex age area join_time last_sent_time level role unfriendly title "
    "title_expire_time card_changeable shut_up_timestamp is_robot",
    "user_id user_name card role",
)
GUILD = _shape("guild_id guild_name")
CHANNEL = _shape("channel_id channel_name channel_type")
GUILD_MEMBER = ResultShape((), {"user_id": "user_id", "user_name": "user_name", "nickname": "card", "role": "role"})
VERSION = _shape("app_name app_version protocol_version impl version onebot_version")
YES = _shape("yes")
REQUEST = _shape("flag request_type type user_id user_name group_id group_name comment time")


def rows_that_fit(rows: list[JsonObject]) -> int:
    """How many of the first rows pass the output cap whole. At least one, so that paging always moves on."""
    size = nodes = 0
    for count, row in enumerate(rows):
        size += len(to_json(row)) + 1
        nodes += _nodes(row)
        if count and (size > _PAGE_BYTES or nodes > _PAGE_NODES):
            return count
    return len(rows)


def _nodes(value: JsonObject | Sequence[Any]) -> int:
    parts = value.values() if isinstance(value, dict) else value
    return 1 + len(value) + sum([_nodes(part) - 1 for part in parts if isinstance(part, CONTAINERS)])
