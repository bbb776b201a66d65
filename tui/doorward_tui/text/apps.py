"""The AI apps that Doorward can configure, and what is known of each. docs/guides/clients.md has the same facts."""

from typing import NamedTuple

from doorward.api.messages import ClientScope
from doorward.words import phrase

TIMEOUT_SECONDS = 3600  # for a tool call, in each app that lets a server's entry set it
_LONG_HOLD_SECONDS = 600


class AppProfile(NamedTuple):
    title: str
    where: str  # a sentence that says where its configuration goes
    hold_seconds: int  # under its time-out, with room for the call to run
    max_result_chars: int | None  # None: it is not known to cut a result
    # What the configuration cannot say for this app: how to stop it asking as well, and that it does not ask at all.
    stop_asking: str = ""
    never_asks: str = ""
    cancels_silently: bool = False  # it tells its user that a call is cancelled, and tells the server nothing

    @property
    def limits(self) -> ClientScope:
        return {
            "hold_seconds": self.hold_seconds,
            "max_result_chars": self.max_result_chars,
            "cancels_silently": self.cancels_silently or None,
        }


APPS = {
    "claude": AppProfile(
        "Claude Code",
        phrase("Run this in a shell where Claude Code is installed."),
        _LONG_HOLD_SECONDS,
        40_000,
        stop_asking=phrase(
            "So that Claude Code does not ask as well, start it with `--allowedTools mcp__doorward`, or add that name"
            " to permissions.allow in ~/.claude/settings.json."
        ),
    ),
    "cursor": AppProfile(
        "Cursor",
        phrase("Add this to ~/.cursor/mcp.json."),
        45,
        None,
        stop_asking=phrase("So that Cursor does not ask as well, allow this server's tools in its settings."),
    ),
    "cline": AppProfile(
        "Cline",
        phrase("Add this to cline_mcp_settings.json (in Cline: MCP Servers, Configure)."),
        _LONG_HOLD_SECONDS,
        3_800,  # it shows the model two copies, and cuts at 8,000
        stop_asking=phrase("So that Cline in an editor does not ask as well, turn on auto-approve for this server."),
        never_asks=phrase("This client's own user confirms its calls, so start Cline with `--auto-approve false`."),
    ),
    "codex": AppProfile("Codex", phrase("Add this to ~/.codex/config.toml."), _LONG_HOLD_SECONDS, 10_000),
    "gemini": AppProfile(
        "Gemini CLI", phrase("Add this to ~/.gemini/settings.json."), _LONG_HOLD_SECONDS, 36_000, cancels_silently=True
    ),
    "qwen": AppProfile("Qwen Code", phrase("Add this to ~/.qwen/settings.json."), _LONG_HOLD_SECONDS, 16_000),
    "opencode": AppProfile(
        "opencode", phrase("Add this to ~/.config/opencode/opencode.json."), _LONG_HOLD_SECONDS, 45_000
    ),
    "astrbot": AppProfile(
        "AstrBot",
        phrase("Add this to AstrBot's data/mcp_server.json. Leave its tool_call_timeout at 120 seconds or more."),
        90,
        None,
        never_asks=phrase("AstrBot never asks its user, so with `--confirm token` the model alone confirms a call."),
    ),
}
