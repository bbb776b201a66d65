"""The terminal itself: its input, title and clipboard, and what happens when it goes away."""

import asyncio
import codecs
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

from doorward.words import _
from doorward_tui.console.daemon_link import in_thread
from doorward_tui.text.sanitiser import block, one_line

_IDLE_POLL_SECONDS = 0.25
_ESCAPE_POLL_SECONDS = 0.02
_GRACE_SECONDS = 3


class TerminalDriver(LinuxDriver):
    """Textual's own ends the app on input that is not UTF-8, and spins once the terminal has gone."""

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write("\x1b[22;0t")  # saves the title

    def stop_application_mode(self) -> None:
        self.write("\x1b]2;\x1b\\\x1b[23;0t")
        super().stop_application_mode()

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        quiet_polls = 0
        while not self.exit_event.is_set():
            # Only time tells Esc from the start of a sequence, so the parser is woken often just after input.
            patience = _ESCAPE_POLL_SECONDS if quiet_polls < 10 else _IDLE_POLL_SECONDS
            quiet_polls += 1
            if select.select([self.fileno], [], [], patience)[0]:
                quiet_polls = 0
                text = decoder.decode(self._read())
                if text:
                    for message in parser.feed(text):
                        self.process_message(message)
            for message in parser.tick():
                self.process_message(message)

    def _read(self) -> bytes:
        with suppress(OSError):
            data = os.read(self.fileno, 4096)
            if data:
                return data
        os._exit(1)  # no terminal is left to restore, and the console has nothing to save


def handle_signals(app: App[Any]) -> None:
    """A hang-up kills at once, also under nohup. SIGTERM restores the terminal, unless a stalled link prevents it."""
    loop = asyncio.get_running_loop()

    def leave(*_details: object) -> None:
        signal.alarm(_GRACE_SECONDS)
        loop.call_soon_threadsafe(app.exit)

    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, leave)


def set_title(app: App[Any], title: str) -> None:
    app.set_reactive(App.title, title)  # assigning it would repaint the whole screen
    if app._driver is not None:
        app._driver.write(f"\x1b]2;{one_line(title)}\x1b\\")


async def copy(app: App[Any], text: str) -> None:
    """By OSC 52. By default tmux drops that from a program, but sends its own for a buffer loaded with -w."""
    app.copy_to_clipboard(text)
    if "TMUX" in os.environ and not app.is_headless:
        await in_thread(lambda: _copy_through_tmux(text))


def _copy_through_tmux(text: str) -> None:
    command = ["tmux", "load-buffer", "-w", "-b", "doorward", "-", ";", "delete-buffer", "-b", "doorward"]
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, input=text.encode(), capture_output=True, timeout=_GRACE_SECONDS, check=False)


def reveal(app: App[Any], text: str) -> None:
    """Outside the app, so that the mouse selects, long lines stay whole, and no screenshot or scrollback has it."""
    advice = _("Select it with the mouse, then press Enter.")
    with app.suspend():
        print(f"\x1b[?1049h\x1b[2J\x1b[H{block(text)}\n\n{advice}", flush=True)
        usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # ctrl+c goes back too
        with suppress(KeyboardInterrupt):
            sys.stdin.buffer.readline()
        signal.signal(signal.SIGINT, usual)
        print("\x1b[2J\x1b[?1049l", end="", flush=True)
    set_title(app, app.title)
