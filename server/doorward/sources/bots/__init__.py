"""OneBot 11 and 12 bots as a source of tools and events."""

from doorward.sources.bots.source import BotSource
from doorward.sources.bots.surfaces import BOT_TOOLS

__all__ = ["BOT_TOOLS", "BotSource"]
