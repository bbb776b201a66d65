"""What the two protocol versions share: a table of actions, events, and the reply around a result."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from doorward.errors import CallFailed, DoorwardError, InvalidArguments, Refusal
from doorward.simulator.parameters import ActionParameters
from doorward.simulator.profiles import ImplementationProfile, Json
from doorward.simulator.requests import SimulatedRequests
from doorward.simulator.world import SimulatedMessage, World

Actions = dict[str, Callable[[ActionParameters], Any]]

_WORK_LOGGED_OUT = {
    "get_login_info",
    "get_self_info",
    "get_status",
    "get_version",
    "get_version_info",
    "get_supported_actions",
    "get_latest_events",
}


class SimulatedProtocol(ABC):
    def __init__(self, profile: ImplementationProfile, world: World) -> None:
        self.profile = profile
        self.world = world
        self.requests = SimulatedRequests(profile, world)
        self.unpolled: deque[Json] = deque(maxlen=10_000)  # for `get_latest_events`
        self.actions = {name: run for name, run in self._actions().items() if name not in profile.missing}

    @abstractmethod
    def _actions(self) -> Actions: ...

    @abstractmethod
    def event(self, happening: SimulatedMessage | Json) -> Json | None:
        """The event for something that happened in the world, if this protocol has one."""

    @abstractmethod
    def greeting(self) -> list[Json]: ...

    @abstractmethod
    def heartbeat(self, seconds: float) -> Json: ...

    @abstractmethod
    def login_event(self) -> Json | None:
        """The event, if any, that tells of the account having logged out or in."""

    def check(self, request: Json) -> None:
        if not isinstance(request.get("action"), str) or not isinstance(request.get("params", {}), dict):
            raise CallFailed("json解析失败,请检查数据格式", code="malformed")

    def run(self, action: str, params: Json) -> Any:
        for suffix in self.profile.suffixes:
            action = action.removesuffix(suffix)
        if action not in self.actions:
            raise CallFailed(f"不支持的API {action}", code="unknown")
        if not self.world.online and action not in _WORK_LOGGED_OUT:
            raise CallFailed("账号未登录", code="NOT_LOGGED_IN")
        try:
            return self.actions[action](ActionParameters(params, self.profile))
        except Refusal as error:
            if isinstance(error, InvalidArguments) or action not in self.profile.unchecked:
                raise
            return None

    def success(self, action: str, data: Any) -> Json:
        reply = self.reply("ok", 0, "") | {"data": data}
        if data is None and (self.profile.omits_null_data or action in self.profile.no_data):
            del reply["data"]
        return reply

    def failure(self, action: str, error: DoorwardError, *, over_http: bool) -> Json:
        profile = self.profile
        kind = "parameter" if isinstance(error, InvalidArguments) else error.code
        http_retcode, websocket_retcode = profile.retcodes.get(kind, profile.retcodes["failed"])
        status = "failed"
        retcode = http_retcode if over_http else websocket_retcode
        if kind not in profile.retcodes:
            status, retcode = profile.odd_failures.get(action, (status, retcode))
        reply = self.reply(status, retcode, error.message)
        if profile.failure_code_key:
            code = "API_NOT_FOUND" if kind == "unknown" else error.code.upper()
            reply |= {profile.failure_code_key: code, "wording": error.message}
        return reply

    def reply(self, status: str, retcode: int, text: str) -> Json:
        reply = {"status": status, "retcode": retcode, "data": None, **dict.fromkeys(self.profile.text_keys, text)}
        reply |= self.profile.extras.get("reply", {})
        if self.profile.always_echoes:
            reply["echo"] = None
        return reply
