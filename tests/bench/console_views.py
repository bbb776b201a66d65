"""Each panel and large dialog at 80x24, on a usual installation and on one ten times as large.

A time runs from the key to the last byte that the terminal gets for it.
"""

import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from tests.bench.console import paste
from tests.bench.support.installation import Installation, hosted_upstream
from tests.bench.support.usage import cpu_seconds, print_growth, verdict
from tests.console.terminal import Terminal
from tests.support.daemon import DOORWARD

ROUNDS = 3
SCALES = 1, 10
TARGET_MS = 100
QUIET_SECONDS = 0.15
ESCAPE = "\x1b"


class Step(NamedTuple):
    """Only a step with a name is timed. Text with a {place} is pasted."""

    keys: str
    landmark: str = ""
    name: str = ""


# Each tour begins and ends in panel 1, with no dialog open.
WITH_NO_CARD = [
    Step("p", "Activity over", "Activity, another period"),
    Step("s", "Report since", "The report"),
    Step("\r", "OUTCOME", "The rows of one of its figures"),
    Step(ESCAPE),
    Step("1", "Activity over", "Activity"),
    *[Step("p")] * 3,
    Step("2", "Switches", "Permissions"),
    Step("n", "Then", "The rule editor"),
    Step(ESCAPE),
    Step("3", "OUTCOME", "History"),
    Step("f\t\t", "Filter the history"),
    Step("{batch}"),
    Step("\r", "Run a batch"),
    Step("u", "To undo it", "Undoing a batch: the plan"),
    Step(ESCAPE),
    Step(ESCAPE),
    Step("4", "daemon", "Logs"),
    Step("5", "LAST USED", "Clients"),
    Step("\r", "ticked", "A client's tools, with their uses"),
    Step(ESCAPE),
    Step("t", "Take away", "Tightening a client"),
    Step(ESCAPE),
    Step("6", "KIND", "Sources"),
    Step("\r", "to be a friend", "A bot's requests"),
    Step(ESCAPE),
    Step("e", "Extras of", "A bot's extras"),
    Step(ESCAPE),
    Step("j"),
    Step("\r", "read_text_file", "Reviewing an upstream"),
    Step(ESCAPE),
    Step("k"),
    Step("7", "get_login_info", "Workbench"),
    Step("O", "Deciding from a phone", "Operators"),
    Step(ESCAPE),
    Step("1"),
    Step("L", "报告", "Switching the language"),
    Step("L", "Activity over"),
]
SIGNING_IN = [Step("6"), Step("G"), Step("s", "Issuer", "Signing in"), Step(ESCAPE), Step("g"), Step("1")]
# These read the whole record, so they run once and have no target.
WHOLE_RECORD = [
    Step("2"),
    Step("n", "Then"),
    Step("h\t"),  # it denies
    Step("{tool}", "recorded calls", "The rule editor's trial of a rule"),
    Step("\x12", "gone differently", "  and its list of calls"),
    Step(ESCAPE),
    Step(ESCAPE),
    Step("p", "Draft file"),
    Step("{draft}"),
    Step("\r", "gone differently", "Replaying a draft"),
    Step(ESCAPE),
    Step("3"),
    Step("B", "Back up"),
    Step("\x15"),
    Step("{archive}"),
    Step("\r", "Backup", "Backing up"),
    Step(ESCAPE),
    Step("1"),
]
WITH_CARDS = [
    Step("2"),
    Step("1", "Run a batch", "Pending, with a batch first"),
    Step("u", "", "Unfolding the batch"),
    Step("u"),
    Step("\r", "", "Opening its rows"),
    Step(ESCAPE),
    Step("G", "", "The last card"),
    Step("g"),
]


class ConsoleSite:
    """An installation, a console on it, and what has been measured there."""

    def __init__(self, stack, scale):
        self.installation = installation = Installation(stack, scale)
        installation.sent_batch()
        self.terminal = stack.enter_context(Terminal([DOORWARD], installation.daemon.env))
        self.terminal.expect("Activity over")
        self.samples = defaultdict(list)  # by name: time, the console's CPU, the daemon's, and bytes drawn
        self._places = {
            "tool": "send_message",
            "batch": "call_batch",
            "draft": installation.draft,
            "archive": installation.folder / "a.zip",
        }

    def take(self, step):
        terminal, processes = self.terminal, (self.terminal.process, self.installation.daemon.process)
        keys = paste(step.keys.format_map(self._places)) if "{" in step.keys else step.keys.encode()
        terminal.output = b""
        patience = 120 if step in WHOLE_RECORD else 10
        before = [cpu_seconds(process) for process in processes]
        began = ended = time.perf_counter()
        terminal.send(keys)
        while True:
            if terminal.read(QUIET_SECONDS):
                ended = time.perf_counter()
            elif (terminal.output and step.landmark.encode() in terminal.output) or not (step.landmark or step.name):
                break
            assert time.perf_counter() - began < patience, (step, terminal.output[-1000:])
        if step.name:
            used = [cpu_seconds(process) - earlier for process, earlier in zip(processes, before, strict=True)]
            self.samples[step.name].append([*(each * 1000 for each in (ended - began, *used)), len(terminal.output)])

    def figures(self, name):
        return [median(column) for column in zip(*self.samples[name], strict=True)]


def print_table(usual, large):
    without_target = {step.name for step in WHOLE_RECORD}
    print(f"Milliseconds, median of {ROUNDS} interleaved rounds, or of one, and the bytes drawn.")
    print(f"{'':36}{'usual':>32}{'ten times the usual':>32}{'CPU':>8}")
    print(f"{'':36}" + f"{'time':>8}{'CPU':>8}{'daemon':>8}{'bytes':>8}" * 2 + f"{'grows':>8}")
    growth = {}
    for name in usual.samples:
        small, big = usual.figures(name), large.figures(name)
        growth[name] = sum(big[1:3]) / sum(small[1:3])
        cells = "".join(f"{figure:8.0f}" for figure in (*small, *big))
        print(f"{name:36}{cells}{growth[name]:7.1f}x{verdict(name in without_target or small[0] < TARGET_MS)}")
    print(f"The target is under {TARGET_MS} ms at the usual size, but for those that read the whole record.")
    print_growth(growth)


def main():
    with ExitStack() as stack:
        sites = [ConsoleSite(stack, scale) for scale in SCALES]

        def tour(steps):
            for step in steps:
                for site in sites:
                    site.take(step)

        tour(WITH_NO_CARD * ROUNDS)
        with hosted_upstream([site.installation.api for site in sites]) as is_there:
            if is_there:
                tour(SIGNING_IN * ROUNDS)
        tour(WHOLE_RECORD)
        for site in sites:
            site.installation.ask("call_batch", site.installation.batch())
            site.installation.fill_queue()
        tour(WITH_CARDS * ROUNDS)
    print_table(*sites)


if __name__ == "__main__":
    main()
