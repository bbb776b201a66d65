"""A practice bot for the manual's walkthrough: `python -m doorward.simulator`.

Its terminal stands in for a phone. It shows what the bot posts, and a typed line is a private message to the bot.
"""

import argparse
import sys
from contextlib import suppress

from doorward.simulator.bot import Simulator
from doorward.simulator.profiles import Json
from doorward.simulator.world import SimulatedMessage

TOKEN = "practice-bot-token"
READER = 20001


def show(message: SimulatedMessage) -> None:
    """Prints a message, indented so that it cannot pass for a heading, and with control characters as escapes."""
    print(f"\nThe bot, to {message.chat.kind}:{message.chat.id}")
    for line in message.text.split("\n"):
        print("    " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m doorward.simulator", description="Runs a simulated NapCat bot.")
    parser.add_argument("--port", type=int, default=3001, help="the WebSocket port on 127.0.0.1 (3001)")
    port = parser.parse_args().port

    bot = Simulator(token=TOKEN, port=port)
    report = bot.world.listener

    def show_and_report(happening: SimulatedMessage | Json) -> None:
        if isinstance(happening, SimulatedMessage) and happening.user_id == bot.world.account:
            show(happening)
        report(happening)

    bot.world.listener = show_and_report
    try:
        bot.start()
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {port}: {error}. Choose another with --port.")
    print(f"A simulated bot is at {bot.ws_url}, with the token {TOKEN}")
    print(f"You are user {READER}. Type a line to send it to the bot in private. Ctrl-C ends it.", flush=True)
    with suppress(KeyboardInterrupt):
        for line in sys.stdin:
            if line.strip():
                bot.say(READER, line.strip())
    bot.stop()


if __name__ == "__main__":
    main()
