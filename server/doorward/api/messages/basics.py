"""The types that messages of every topic share."""

from typing import Any, Literal

JsonObject = dict[str, Any]
Tier = Literal["read", "write", "dangerous", "exec"]
TIERS: tuple[Tier, ...] = ("read", "write", "dangerous", "exec")
BotExtra = Literal["notices", "essence", "reactions", "mutes", "images"]
BOT_EXTRAS: tuple[BotExtra, ...] = ("notices", "essence", "reactions", "mutes", "images")
Switch = Literal["enabled", "read_only", "allow_dangerous"]
SWITCHES: tuple[Switch, ...] = ("enabled", "read_only", "allow_dangerous")
Topic = Literal["status", "pending", "permissions", "history", "alert"]
