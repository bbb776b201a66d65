"""OneBot 11 and 12 bots as a source of tools and events.

This package checks a call's arguments, words its card, finds out which chat it concerns, and sends it once. It also
turns what a bot reports into events. It decides nothing, and it does not redact results: both are the gate's work.

    source.py       one configured bot, as the daemon starts and stops it
    catalog/        the operations that a client can ask for
    bot.py          what an operation may use: calls, look-ups, the cache and the open requests
    connection.py   keeps the link up, and sends each call over it
    dialects/       everything that differs between protocols and implementations
    transports/     WebSocket and HTTP
    events.py       messages, notices and requests from the bot; received.py reads a message's content
    requests.py     the open requests, which request_checks.py compares with the bot's own list
"""

from doorward.sources.bots.catalog.tools import BOT_TOOLS
from doorward.sources.bots.source import BotSource

__all__ = ["BOT_TOOLS", "BotSource"]
