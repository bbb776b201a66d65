"""Plays the demo, walks through the console at three sizes and in both languages, and saves a PNG of each panel."""

import asyncio
import subprocess
import sys
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

from rich.cells import cell_len
from rich.segment import Segment

from doorward.api.client import OperatorApi
from doorward.words import ENGLISH, use_language
from doorward_tui.console.app import ConsoleApp
from doorward_tui.demo import Demo, running_demo

CELL_WIDTH, CELL_HEIGHT, MARGIN = 10, 20, 8
SVG = "http://www.w3.org/2000/svg"
FONT = 'font-family="DejaVu Sans Mono, Noto Sans Mono CJK SC" font-size="16.6"'
SETTLING_SECONDS = 0.8

# For each picture, the keys that lead to it from the one before.
TOUR = {
    "call": "3 / M u t e enter . G . k enter",
    "undo": "escape u .",
    "pending": "escape escape 1 / r u n _ c o enter escape",
    "batch": "/ b a t c h enter escape enter j space",
    "second-step": "escape / M u t e enter escape . a",
    "permissions": "escape 2",
    "rule": "G k k e . .",
    "logs": "escape 4 right",
    "clients": "5",
    "connect": "y right",
    "requests": "escape 6 enter",
    "sources": "escape j",
    "trust": "enter",
    "workbench": "escape 7",
    "form": "g e",
    "help": "escape 1 ?",
}
WIDE_TOUR = {
    "overview": "4 right 1 j",
    "light": "T",
    "pending": "T z",
    "permissions": "2",
    "history": "3",
    "logs": "4",
    "clients": "5",
    "sources": "6 j",
    "workbench": "7",
}
PHONE_TOUR = {"phone": "/ b a t c h enter escape enter", "phone-history": "escape 3", "phone-form": "2 n"}
CHINESE_TOURS = {
    (160, 48): {"zh-overview": "4 right 1 j"},
    (80, 24): {"zh-pending": "", "zh-permissions": "2"},
    (45, 20): {"zh-phone": PHONE_TOUR["phone"]},
}


def save_png(app: ConsoleApp, path: Path) -> None:
    """Textual's own SVG sizes text by characters, which breaks the grid wherever there is Chinese."""
    rows = app.screen._compositor.render_strips()
    width, height = app.size.width * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    shapes = [shape for y, row in enumerate(rows) for shape in _shapes(list(row), MARGIN + y * CELL_HEIGHT)]
    page = f'<rect width="100%" height="100%" rx="8" fill="{app.current_theme.background}"/>'
    svg = f'<svg xmlns="{SVG}" width="{width}" height="{height}" {FONT}>{page}{"".join(shapes)}</svg>'
    subprocess.run(["rsvg-convert", "-o", str(path)], input=svg.encode(), check=True)


def _shapes(segments: list[Segment], top: int) -> Iterator[str]:
    left = MARGIN
    for text, style, _ in segments:
        assert style and style.color and style.bgcolor
        ink, paper = (colour.get_truecolor().hex for colour in (style.color, style.bgcolor))
        ink, paper = (paper, ink) if style.reverse else (ink, paper)
        width = cell_len(text) * CELL_WIDTH
        yield f'<rect x="{left}" y="{top}" width="{width}" height="{CELL_HEIGHT}" fill="{paper}"/>'
        if style.underline:
            yield f'<rect x="{left}" y="{top + CELL_HEIGHT - 2}" width="{width}" height="1" fill="{ink}"/>'
        weight = "bold" if style.bold else "normal"
        for character in text:
            if character != " ":
                yield f'<text x="{left}" y="{top + 15}" fill="{ink}" font-weight="{weight}">{escape(character)}</text>'
            left += cell_len(character) * CELL_WIDTH


async def _until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(180):
        while not condition():
            await asyncio.sleep(0.1)


async def _dress(api: OperatorApi) -> None:
    """Gives the panels what a day's work would have left in them."""
    api.set_switch("allow_dangerous", False)
    api.set_switch("allow_dangerous", True, 15 * 60)
    api.add_rule({"tool": "send_message", "when": {"scene_type": "group", "scene_id": [30002, 30003]}, "then": "allow"})
    api.add_rule({"tool": "mute_group_member", "when": {"user_id": 20001}, "then": "deny"})
    api.rotate("assistant", overlap_seconds=3600)
    announcement = {"scene_type": "group", "scene_id": 30001, "message": "新版本已发布。The release is out."}
    api.save_request("Announce a release", "main", "send_message", announcement, True)
    api.save_request("Members of the main group", "main", "get_group_member_list", {"group_id": 30001}, False)
    await _until(lambda: _is_pending(api, "notes__run_command"))  # the last scenario
    cards = {card["tool"]: card["id"] for card in api.pending()}
    api.approve(cards["notes__write_note"], grant={"seconds": 900})
    api.approve(cards["handle_group_request"])
    api.approve(cards["send_message"])
    api.approve(cards["mute_group_member"])
    api.deny(cards["notes__run_command"], "Not that note.")
    await _until(lambda: _is_pending(api, "notes__run_command"))  # once more


def _is_pending(api: OperatorApi, tool: str) -> bool:
    return any(card["tool"] == tool for card in api.pending())


async def _walk(demo: Demo, size: tuple[int, int], tour: dict[str, str], folder: Path) -> None:
    app = ConsoleApp(demo.paths)
    async with app.run_test(size=size) as pilot:
        await _until(lambda: app.daemon.status)
        await pilot.pause(SETTLING_SECONDS)
        app.daemon.while_away = None  # the time between two tours is no absence
        for name, keys in tour.items():
            for key in [*keys.split(), "."]:
                await (pilot.pause(SETTLING_SECONDS) if key == "." else pilot.press(key))
            app.main_screen.clear_notice()
            app.main_screen.redraw()
            await pilot.pause()
            save_png(app, folder / f"{name}-{size[0]}x{size[1]}.png")


async def _shoot(demo: Demo, folder: Path) -> None:
    with OperatorApi(demo.paths) as api:
        await _dress(api)
        for size, tour in (
            ((80, 24), {"history": "3"}),
            ((160, 48), WIDE_TOUR),
            ((80, 24), TOUR),
            ((45, 20), PHONE_TOUR),
        ):
            await _walk(demo, size, tour, folder)
        use_language("zh")
        for size, tour in CHINESE_TOURS.items():
            await _walk(demo, size, tour, folder)
        use_language(ENGLISH)
        # Activity shows while no card waits. With writes refused, the clients raise no more.
        api.set_switch("read_only", True)
        await _walk(demo, (80, 24), {"activity": ". .", "report": "s"}, folder)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    with running_demo(pace=0.3) as demo:
        asyncio.run(_shoot(demo, folder))
