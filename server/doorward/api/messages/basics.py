"""The types that messages of every topic share."""

from typing import Any, Literal

JsonObject = dict[str, Any]
Tier = Literal["read", "write", "dangerous", "exec"]
TIERS: tuple[Tier, ...] = ("read", "write", "dangerous", "exec")
Switch = Literal["enabled", "read_only", "allow_dangerous"]
SWITCHES: tuple[Switch, ...] = ("enabled", "read_only", "allow_dangerous")
Topic = Literal["status", "pending", "permissions", "history", "alert"]
