"""The implementations that need something other than their protocol's standard dialect. NapCat and LLOneBot do not."""

from doorward.api.messages import JsonObject
from doorward.sources.bots.dialects.base import BotIdentity, Dialect
from doorward.sources.bots.dialects.onebot11 import OneBot11Dialect


class LagrangeDialect(OneBot11Dialect):
    app_name = "Lagrange"
    misread_operations = frozenset({"upload_file"})  # it takes the content for a path on its own disk
    cursor_picks_private_chat = True

    def is_logged_in(self, status: JsonObject, identity: BotIdentity, platform: str) -> bool | None:
        return None  # its status says online whatever happens


class GoCqhttpDialect(OneBot11Dialect):
    app_name = "go-cqhttp"
    misread_operations = frozenset({"upload_file"})  # it takes the content for a path on its own disk
    _LONGEST_MUTE_SECONDS = 30 * 86400 - 1  # it refuses a full 30 days

    def envelope(self, action: str, params: JsonObject, identity: BotIdentity) -> JsonObject:
        if action == "set_group_ban":
            params = params | {"duration": min(params["duration"], self._LONGEST_MUTE_SECONDS)}
        return super().envelope(action, params, identity)


IMPLEMENTATIONS: tuple[Dialect, ...] = (LagrangeDialect(), GoCqhttpDialect())
