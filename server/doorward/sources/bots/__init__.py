"""OneBot 11 and 12 bots as a source of tools and events."""

from doorward.sources.bots.catalog.tools import BOT_TOOLS
from doorward.sources.bots.source import BotSource

__all__ = ["BOT_TOOLS", "BotSource"]
