"""How the imitated implementations differ, as data. The defaults are those of the OneBot 11 specification."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Json = dict[str, Any]

SAMPLE_TIME = 1700000000


@dataclass(frozen=True, kw_only=True)
class ImplementationProfile:
    version: Json
    protocol: int = 11

    # Links
    user_agent: str
    heartbeat_seconds: float = 5
    base_path: str = ""
    token_scheme: str = "Bearer"  # when dialling
    bare_scheme: bool = False  # dials with the scheme alone when it has no token
    authorization: str = r"Bearer (.*)"
    query_token_wins: bool = False
    http_rejection: tuple[int, int] = (401, 403)  # no token, wrong token
    http_rejection_body: Json | None = None
    ws_rejection: tuple[int, int] | None = (401, 403)  # None: the upgrade succeeds, then the socket closes
    ws_rejection_code: int | None = None
    ws_rejection_frame: bool = True  # a OneBot 11 failure is sent before the socket closes
    other_ws_paths: Literal["served", "silent", "refused"] = "served"
    calls_on_event_path: bool = False
    http_route: str = r"/(.*)"  # captures the action; no match is a plain 404
    http_root: Literal["action", "envelope", "greeting"] = "action"
    other_body: Literal["json", "ignored"] | int = "ignored"  # neither JSON nor a form; a number is an HTTP status
    unknown_action_status: int = 200
    sse: Literal["quiet", "heartbeats"] | None = None

    # Replies
    retcodes: Mapping[str, tuple[int, int]]  # by kind of failure: over HTTP, over WebSocket
    text_keys: tuple[str, ...] = ("message",)
    failure_code_key: str | None = None
    always_echoes: bool = False
    answers_malformed: bool = True
    no_data: frozenset[str] = frozenset()
    omits_null_data: bool = False
    odd_failures: Mapping[str, tuple[str, int]] = field(default_factory=dict)  # status and retcode, by action
    unchecked: frozenset[str] = frozenset()  # answered `ok` even when the platform refuses
    extras: Mapping[str, Json] = field(default_factory=dict)  # further fields, by kind of object

    # Actions
    missing: frozenset[str] = frozenset()
    suffixes: tuple[str, ...] = ()
    omitted: Json = field(default_factory=dict)  # by action: the default that differs from the specification's
    typing: Literal["javascript", "strict", "coerced"] = "strict"
    signed_message_ids: bool = True
    group_flag: str = "{serial}"
    friend_flag: str = "{serial}"
    prefers_private: bool = False
    longest_mute: int | None = None
    reads_request_type: bool = False
    reports_non_friend: bool = False  # `delete_friend` answers `ok`, with the failure inside
    strays_to_group: bool = False  # a private message to an unknown user goes to its `group_id`
    inline_uploads: bool = False
    shows_mutes: bool = True
    always_online: bool = False
    offline_notice: bool = False
    invents_rows: bool = False  # an unknown member, group or user is answered with an empty row
    request_list: Literal["by_role", "by_position", "stateless"] = "by_role"
    notice_options: Literal["numbers", "booleans"] | None = None
    essence_rows: Literal["with_content", "without_content", "raw"] = "without_content"
    passes_raw_answers: bool = False  # QQ's answer to an essence or a reaction comes back under `ok`
    raw_mute_rows: bool = True
    lost_notice_answer: str = "fetch failed"  # its failure when QQ's web API took a notice and no answer came
    hides_essence_failure: bool = False  # behind an empty list

    # Messages
    cq_code: str = r"\[CQ:(\w+)((?:,\w+=[^,\]]*)*)\]"
    string_messages: bool = False
    numbers_in_segments: bool = True
    unusable_segment: Literal["fails", "dropped", "text"] = "dropped"
    unknown_reply: Literal["fails", "dropped", "text"] = "dropped"
    reply_text_runs: bool = False
    sequence: Literal["true", "message_id", "absent"] = "true"
    own_post_type: str = "message_sent"
    names_recipient: Literal["always", "in_events", "not_in_history"] = "always"  # of a private message, as `target_id`
    files_own_messages_under_itself: bool = False  # the history of its own account has what it sent to anyone
    get_msg: Literal["event", "placed", "placeless"] = "event"
    forward: Literal["events", "contents", "nodes"] = "contents"
    history_anchor: str = "message_seq"
    history_runs_forward: bool = False
    history_flips: bool = False
    history_page: int | None = None
    empty_history_fails: bool = False
    unknown_anchor_fails: bool = True
    remembered_ids: int | None = None  # only this many of the message ids that it has handed out can be used


_NODE_RETCODES = {"parameter": (400, 1400), "failed": (200, 1200), "timeout": (200, 1200), "malformed": (400, 1400)}
_BIRTHDAY = {"birthday_year": 2000, "birthday_month": 1, "birthday_day": 2, "age": 27, "sex": "unknown"}
_APP_FLAGS = {"app_initialized": True, "app_enabled": True, "app_good": True}
_REQUESTS = {"set_friend_add_request", "set_group_add_request"}
_GROUP_EDITS = {"set_group_whole_ban", "set_group_leave", "set_group_card", "set_group_name"}

_NAPCAT = ImplementationProfile(
    version={"app_name": "NapCat.Onebot", "app_version": "4.18.19", "protocol_version": "v11"},
    user_agent="OneBot/11",
    heartbeat_seconds=30,
    bare_scheme=True,
    authorization=r"(?:Bearer )?(.*)",
    query_token_wins=True,
    http_rejection=(403, 403),
    http_rejection_body={"message": "token verify failed!"},
    ws_rejection=None,
    calls_on_event_path=True,
    http_route=r"/([^/]*).*",
    http_root="greeting",
    other_body="json",
    sse="quiet",
    retcodes=_NODE_RETCODES | {"unknown": (200, 1404)},
    text_keys=("message", "wording"),
    always_echoes=True,
    no_data=frozenset({"send_like", "set_friend_add_request", "set_group_special_title"}),
    unchecked=frozenset(
        {"set_group_kick", "set_group_admin", "set_group_leave", "set_group_special_title"} | _REQUESTS
    ),
    extras={
        "reply": {"stream": "normal-action"},
        "status": {"stat": {}},
        "friend": _BIRTHDAY | {"phone_num": "13800000000", "email": "sample@example.com", "category_id": 0},
        "stranger": _BIRTHDAY
        | {"phoneNum": "13800000000", "eMail": "sample@example.com", "address": "1 Sample Road", "uid": "u_SAMPLE"},
        "group": {"group_remark": "", "group_all_shut": 0},
        "muted_group": {"group_all_shut": -1},
        "member": {"qq_level": 0, "is_robot": False},
        "message": {"font": 14, "message_format": "array"},
    },
    suffixes=("_async", "_rate_limited"),
    omitted={"set_group_ban": 0, "set_group_admin": False},
    typing="javascript",
    signed_message_ids=False,
    reports_non_friend=True,
    strays_to_group=True,
    inline_uploads=True,
    offline_notice=True,
    unusable_segment="fails",
    sequence="message_id",
    forward="events",
    history_runs_forward=True,
    empty_history_fails=True,
    remembered_ids=5000,
    missing=frozenset({"set_group_reaction"}),
    request_list="by_position",
    notice_options="numbers",
    essence_rows="with_content",
    passes_raw_answers=True,
    lost_notice_answer="设置群公告失败,错误信息:undefined",
    hides_essence_failure=True,
    names_recipient="in_events",
)

_LLONEBOT = ImplementationProfile(
    version={"app_name": "LLOneBot", "app_version": "8.1.7", "protocol_version": "v11"},
    user_agent="LLOneBot/8.1.7",
    heartbeat_seconds=60,
    bare_scheme=True,
    authorization=r"(?:Bearer )?(.*)",
    http_rejection=(403, 403),
    http_rejection_body={"message": "token verify failed"},
    ws_rejection=None,
    ws_rejection_code=1008,
    other_ws_paths="silent",
    http_route=r"/([^/]+)",
    unknown_action_status=404,
    sse="heartbeats",
    retcodes=_NODE_RETCODES | {"unknown": (404, 1404)},
    text_keys=("message", "wording"),
    extras={
        "status": {"stat": {"startup_time": SAMPLE_TIME}},
        "friend": _BIRTHDAY | {"qid": "", "long_nick": ""},
        "stranger": _BIRTHDAY | {"city": "Sample City", "country": "", "labels": []},
        "group": {"group_memo": "", "group_create_time": SAMPLE_TIME, "owner_id": 0, "shut_up_all_timestamp": 0},
        "muted_group": {"shut_up_all_timestamp": 2**32 - 1},
        "member": {"qq_level": 0, "is_robot": False},
        "message": {"font": 14, "message_format": "array"},
    },
    suffixes=("_async", "_rate_limited"),
    group_flag="{group_id}|{serial}|1|0",
    friend_flag="u_SAMPLE{user_id}",
    inline_uploads=True,
    history_flips=True,
    missing=frozenset({"set_group_reaction"}),
    notice_options="booleans",
    names_recipient="in_events",
)

_SNOWLUMA = ImplementationProfile(
    version={"app_name": "SnowLuma", "app_version": "1.11.1", "protocol_version": "v11"},
    user_agent="OneBot/11",
    heartbeat_seconds=30,
    http_rejection=(401, 401),
    ws_rejection=None,
    ws_rejection_code=1008,
    ws_rejection_frame=False,
    retcodes={"unknown": (1404, 1404), "failed": (100, 100), "timeout": (1200, 1200)}
    | dict.fromkeys(("parameter", "malformed"), (1400, 1400)),
    text_keys=("wording",),
    group_flag="{sub_type}:{group_id}:u_SAMPLE{user_id}",
    friend_flag="u_SAMPLE{user_id}",
    inline_uploads=True,
    shows_mutes=False,
    invents_rows=True,
    request_list="stateless",
    notice_options="numbers",
    essence_rows="raw",
    raw_mute_rows=False,
    lost_notice_answer="设置群公告失败: 未知错误(Cookie过期或权限不足)",
    hides_essence_failure=True,
    names_recipient="not_in_history",
    files_own_messages_under_itself=True,
    forward="events",
    history_anchor="message_id",
    unknown_anchor_fails=False,
)

_LAGRANGE = ImplementationProfile(
    version={"app_name": "Lagrange.OneBot", "app_version": "0.0.3", "protocol_version": "v11", "nt_protocol": "Linux"},
    user_agent="Lagrange.OneBot",
    ws_rejection=(403, 403),
    other_body=406,
    retcodes={"unknown": (404, 404), "parameter": (200, 200), "failed": (200, 200), "timeout": (9000, 9000)},
    text_keys=(),
    always_echoes=True,
    answers_malformed=False,
    odd_failures={
        "get_group_info": ("failed", -1),
        "set_friend_add_request": ("ok", 1),
        "set_group_add_request": ("failed", 1),
        "delete_friend": ("failed", 0),
        "send_like": ("user not found in the buffer", 0),
    },
    unchecked=frozenset({"set_group_kick", "set_group_ban", "set_group_admin"} | _GROUP_EDITS),
    extras={
        "status": _APP_FLAGS | {"memory": 52428800},
        "friend": {"q_id": "", "group": {"group_id": 0, "group_name": "Friends"}},
        "stranger": {"sign": "", "status": {"status_id": 1, "message": "在线"}, "Business": []},
        "member": {"card": None, "title": None, "sex": ""},
        "message": {"anonymous": None},
    },
    omitted={"set_group_ban": 0, "set_group_admin": False, "set_group_whole_ban": False},
    group_flag="{serial}-{group_id}-1",
    friend_flag="u_SAMPLE{user_id}",
    shows_mutes=False,
    always_online=True,
    offline_notice=True,
    cq_code=r"\[CQ:([^,\]]+)([^\]]*)\]",
    numbers_in_segments=False,
    unknown_reply="fails",
    sequence="absent",
    own_post_type="message",
    get_msg="placeless",
    forward="nodes",
    history_anchor="message_id",
    empty_history_fails=True,
    missing=frozenset({"get_group_system_msg", "set_msg_emoji_like", "get_group_shut_list"}),
    essence_rows="with_content",
)

_GOCQHTTP = ImplementationProfile(
    version={
        "app_name": "go-cqhttp",
        "app_version": "v1.2.0",
        "protocol_version": "v11",
        "coolq_directory": "/home/sample/gocq",
        "runtime_os": "linux",
    },
    user_agent="CQHttp/4.15.0",
    token_scheme="Token",
    authorization=r"(?:\S+ )?(.*)",
    http_root="envelope",
    retcodes=dict.fromkeys(("parameter", "failed", "timeout"), (100, 100))
    | dict.fromkeys(("unknown", "malformed"), (404, 404)),
    failure_code_key="msg",
    unchecked=frozenset({"set_group_special_title"} | _GROUP_EDITS | _REQUESTS),
    extras={
        "status": _APP_FLAGS | {"plugins_good": None, "stat": {"packet_lost": 0}},
        "stranger": {"qid": "", "sign": "", "level": 16, "login_days": 100},
        "group": {"group_create_time": SAMPLE_TIME, "group_level": 0},
        "message": {"anonymous": None},
    },
    missing=frozenset(
        {"get_friend_msg_history", "send_like", "set_msg_emoji_like", "set_group_reaction", "get_group_shut_list"}
    ),
    suffixes=("_async",),
    typing="coerced",
    prefers_private=True,
    longest_mute=30 * 86400 - 1,
    reads_request_type=True,
    cq_code=r"\[CQ:([^,\]]*)([^\]]*)\]|\[CQ:[^\]]*\Z",
    string_messages=True,
    unusable_segment="text",
    unknown_reply="text",
    reply_text_runs=True,
    get_msg="placed",
    history_page=20,
)

_RETCODES_12 = {
    "malformed": 10001,
    "unknown": 10002,
    "parameter": 10003,
    "unsupported_segment": 10005,
    "unknown_self": 10102,
    "timeout": 33000,
    "failed": 34001,
}

_ONEBOT12 = ImplementationProfile(
    version={"impl": "sample", "version": "1.0.0", "onebot_version": "12"},
    protocol=12,
    user_agent="OneBot/12 (qq) sample/1.0.0",
    http_rejection=(401, 401),
    ws_rejection=(401, 401),
    other_ws_paths="refused",
    http_route=r"/()",
    http_root="envelope",
    other_body=415,
    retcodes={kind: (code, code) for kind, code in _RETCODES_12.items()},
)

_ONEBOTS12 = replace(
    _ONEBOT12,
    version={"impl": "onebots", "version": "1.2.4", "onebot_version": "12"},
    user_agent="OneBot/12 (qq) onebots/1.2.4",
    base_path="/qq/10001/onebot/v12",
    http_rejection_body={"status": "failed", "retcode": 1403, "message": "Unauthorized"},
    ws_rejection=None,
    ws_rejection_code=1008,
    http_route=r"/([^/]+)",
    http_root="action",
    other_body="ignored",
    retcodes=dict.fromkeys(_RETCODES_12, (-1, -1)),
    omits_null_data=True,
)

PROFILES = {
    "napcat": _NAPCAT,
    "llonebot": _LLONEBOT,
    "snowluma": _SNOWLUMA,
    "lagrange": _LAGRANGE,
    "gocqhttp": _GOCQHTTP,
    "onebot12": _ONEBOT12,
    "onebots12": _ONEBOTS12,
}
IMPLEMENTATIONS = tuple(PROFILES)
