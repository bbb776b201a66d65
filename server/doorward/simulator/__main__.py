"""A practice bot for the manual's walkthrough: `python -m doorward.simulator`.

Its terminal stands in for a phone. It shows what the bot posts, and a typed line is a private message to the bot.
"""

import argparse
import sys
from contextlib import suppress

from doorward.simulator.bot import Simulator
from doorward.simulator.profiles import Json
from doorward.simulator.world import SimulatedMessage
from doorward.words import _, language_of_environment, use_language

TOKEN = "practice-bot-token"
READER = 20001


def show(message: SimulatedMessage) -> None:
    """Prints a message, indented so that it cannot pass for a heading, and with control characters as escapes."""
    print()
    print(_("The bot, to {chat}").format(chat=f"{message.chat.kind}:{message.chat.id}"))
    for line in message.text.split("\n"):
        print("    " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line), flush=True)


def main() -> None:
    use_language(language_of_environment())
    parser = argparse.ArgumentParser(prog="python -m doorward.simulator", description="Runs a simulated NapCat bot.")
    parser.add_argument("--port", type=int, default=3001, help="the WebSocket port on 127.0.0.1 (3001)")
    port = parser.parse_args().port

    bot = Simulator(token=TOKEN, port=port)
    report = bot.world.listener

    def show_and_report(happening: SimulatedMessage | Json) -> None:
        if isinstance(happening, SimulatedMessage) and happening.user_id == bot.world.account:
            show(happening)
        elif isinstance(happening, dict) and happening.get("notice_type") in ("group_recall", "friend_recall"):
            print()
            print(_("The bot recalled message {id}.").format(id=happening["message_id"]), flush=True)
        report(happening)

    bot.world.listener = show_and_report
    try:
        bot.start()
    except (OSError, OverflowError) as error:
        problem = _("Cannot listen on port {port}: {cause}. Choose another with --port.")
        sys.exit(problem.format(port=port, cause=error))
    address = _("A simulated bot is at {url}, with the token {token}").format(url=bot.ws_url, token=TOKEN)
    advice = _("You are user {id}. Type a line to send it to the bot in private. Ctrl-C ends it.").format(id=READER)
    print(f"{address}\n{advice}\n", end="", flush=True)  # in one write, so that no message lands between them
    with suppress(KeyboardInterrupt):
        for line in sys.stdin:
            if line.strip():
                bot.say(READER, line.strip())
    bot.stop()


if __name__ == "__main__":
    main()
