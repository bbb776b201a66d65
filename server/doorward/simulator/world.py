"""The chat platform behind the bot: who is where, what was said, and what the bot has the right to do."""

import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from doorward.errors import CallFailed, Refusal
from doorward.simulator.profiles import ImplementationProfile, Json

_RANKS = {"member": 0, "admin": 1, "owner": 2}


class SimulatedChat(NamedTuple):
    kind: str  # group, private or channel
    id: Any


@dataclass
class SimulatedMember:
    role: str = "member"
    card: str = ""
    title: str = ""
    muted_until: int = 0


class SimulatedNotice(NamedTuple):
    text: str
    is_pinned: bool
    asks_to_confirm: bool


@dataclass
class SimulatedGroup:
    name: str
    members: dict[int, SimulatedMember]
    all_muted: bool = False
    blocked: set[int] = field(default_factory=set)
    notices: list[SimulatedNotice] = field(default_factory=list)
    essence: list["SimulatedMessage"] = field(default_factory=list)


@dataclass
class SimulatedGuild:
    name: str
    members: list[int]
    channels: dict[str, str]


@dataclass(slots=True)
class SimulatedMessage:
    id: int
    sequence: int
    time: int
    chat: SimulatedChat
    user_id: int
    segments: list[Json]  # in OneBot 11 form

    @property
    def text(self) -> str:
        return "".join(part["data"]["text"] for part in self.segments if part["type"] == "text")


@dataclass
class SimulatedUpload:
    name: str
    content: bytes  # empty when the bot was given a path or URL
    chat: SimulatedChat | None = None  # OneBot 12 uploads first and sends later


def segment(kind: str, /, **data: Any) -> Json:
    return {"type": kind, "data": data}


class World:
    """Tells `listener` of each message, and of each notice or request in its OneBot 11 form."""

    account = 10001

    def __init__(self, profile: ImplementationProfile) -> None:
        self.listener: Callable[[SimulatedMessage | Json], None] = lambda happening: None
        self.online = True
        self.users: dict[int, str] = {}
        self.friends: dict[int, str] = {}  # with their remarks
        self.groups: dict[int, SimulatedGroup] = {}
        self.guilds: dict[str, SimulatedGuild] = {}
        self.messages: dict[int, SimulatedMessage] = {}
        self.forwards: dict[str, list[SimulatedMessage]] = {}
        self.reactions: set[tuple[int, str]] = set()  # the bot's own: message and emoji
        self.likes: Counter[int] = Counter()
        self.files: dict[str, SimulatedUpload] = {}
        self.files_read: list[str] = []
        self.refused_words: list[str] = []  # QQ's spam filter refuses a message that holds one
        self.loses_web_answers = False  # the API behind notices and essence lists acts, but its answer never comes
        self.chats: defaultdict[SimulatedChat, list[SimulatedMessage]] = defaultdict(list)
        self._profile = profile
        self._handed_out: OrderedDict[int, None] = OrderedDict()
        self._forgotten: set[int] = set()
        self._serials = count(1)
        self._sequences: defaultdict[SimulatedChat, int] = defaultdict(lambda: 500)

    @property
    def uploads(self) -> list[SimulatedUpload]:
        return list(self.files.values())

    def history(self, *, group_id: int | None = None, user_id: int | None = None) -> list[SimulatedMessage]:
        """A group's or a private chat's messages, oldest first."""
        return list(self.chats[SimulatedChat("group", group_id) if group_id else SimulatedChat("private", user_id)])

    def nickname(self, user_id: int) -> str:
        if user_id not in self.users:
            raise CallFailed("用户不存在", code="USER_NOT_FOUND")
        return self.users[user_id]

    def group(self, group_id: int) -> SimulatedGroup:
        if group_id not in self.groups:
            raise CallFailed("群聊不存在", code="GROUP_NOT_FOUND")
        return self.groups[group_id]

    def member(self, group_id: int, user_id: int) -> SimulatedMember:
        if user_id not in self.group(group_id).members:
            raise CallFailed("群成员未找到", code="MEMBER_NOT_FOUND")
        return self.groups[group_id].members[user_id]

    def message(self, message_id: int) -> SimulatedMessage:
        if not self.knows(message_id):
            raise CallFailed("消息不存在", code="MSG_NOT_FOUND")
        return self.messages[message_id]

    def knows(self, message_id: int) -> bool:
        return message_id in self.messages and message_id not in self._forgotten

    def hand_out(self, message: SimulatedMessage) -> int:
        """Its id. Where only so many are kept, the first one handed out goes, however lately it was used."""
        if self._profile.remembered_ids:
            self._forgotten.discard(message.id)
            self._handed_out[message.id] = None
            if len(self._handed_out) > self._profile.remembered_ids:
                self._forgotten.add(self._handed_out.popitem(last=False)[0])
        return message.id

    def check_chat(self, chat: SimulatedChat) -> None:
        if chat.kind == "group":
            self.group(chat.id)
        elif chat.kind == "private":
            self.nickname(chat.id)

    def managed_group(self, group_id: int, role: str = "admin") -> SimulatedGroup:
        if _RANKS[self.member(group_id, self.account).role] < _RANKS[role]:
            raise Refusal("ERR_NOT_GROUP_ADMIN", code="NOT_MANAGEABLE")
        return self.groups[group_id]

    def managed_member(self, group_id: int, user_id: int, verb: str) -> SimulatedMember:
        members = self.managed_group(group_id).members
        if user_id not in members:
            raise Refusal("user not in group", code="MEMBER_NOT_FOUND")
        if _RANKS[members[user_id].role] >= _RANKS[members[self.account].role]:
            raise Refusal(f"cannot {verb} {members[user_id].role}", code="NOT_MANAGEABLE")
        return members[user_id]

    def meet(self, user_id: int) -> None:
        self.users.setdefault(user_id, f"Sample {user_id}" if user_id % 2 else f"示例用户{user_id}")

    def store(self, chat: SimulatedChat, user_id: int, segments: list[Json], moment: float) -> SimulatedMessage:
        # Real message ids are hashes, so their order says nothing. An odd factor keeps these distinct.
        scattered = next(self._serials) * 2654435761
        message_id = scattered % 2**32 - 2**31 if self._profile.signed_message_ids else scattered % 2**31
        self._sequences[chat] += 1
        message = SimulatedMessage(message_id, self._sequences[chat], int(moment), chat, user_id, segments)
        self.messages[message_id] = message
        self.chats[chat].append(message)
        return message

    def post(self, chat: SimulatedChat, user_id: int, segments: list[Json]) -> SimulatedMessage:
        self.check_chat(chat)
        message = self.store(chat, user_id, segments, time.time())
        self.hand_out(message)
        self.listener(message)
        return message

    def recall(self, message: SimulatedMessage) -> None:
        chat, author = message.chat, message.user_id
        if chat.kind == "group" and author != self.account and author in self.group(chat.id).members:
            self.managed_member(chat.id, author, "recall")
        del self.messages[message.id]
        self.chats[chat].remove(message)
        if chat.kind == "group":
            self.notice(
                "group_recall", group_id=chat.id, user_id=author, operator_id=self.account, message_id=message.id
            )
        elif chat.kind == "private":
            self.notice("friend_recall", user_id=author, message_id=message.id)

    def keep(self, upload: SimulatedUpload) -> str:
        file_id = f"file-{next(self._serials)}"
        self.files[file_id] = upload
        return file_id

    def remove_member(self, group_id: int, user_id: int, operator_id: int) -> None:
        self.member(group_id, user_id)
        del self.groups[group_id].members[user_id]
        how = "leave" if user_id == operator_id else "kick_me" if user_id == self.account else "kick"
        if user_id == self.account:
            del self.groups[group_id]
        self.notice("group_decrease", sub_type=how, group_id=group_id, user_id=user_id, operator_id=operator_id)

    def notice(self, kind: str, **fields: Any) -> None:
        self.listener({"post_type": "notice", "notice_type": kind, **fields})
