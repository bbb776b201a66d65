"""A log file in NapCat's format, with the secrets and strangers' text that the real one holds."""

import time
from pathlib import Path

from doorward.simulator.world import SimulatedMessage, World

WEBUI_TOKEN = "sample-webui-token-5f3a9c"


class NapCatLogFile:
    def __init__(self, path: Path, world: World) -> None:
        self._path = path
        self._world = world

    def start(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._write(f"[NapCat] [WebUi] WebUi Token: {WEBUI_TOKEN}")
        self._write(f"[NapCat] [WebUi] WebUi User Panel Url: http://127.0.0.1:6099/webui?token={WEBUI_TOKEN}")

    def chat(self, message: SimulatedMessage) -> None:
        world, chat = self._world, message.chat
        own = message.user_id == world.account
        place = f"群聊 [{world.groups[chat.id].name}({chat.id})]" if chat.kind == "group" else f"私聊 ({chat.id})"
        if chat.kind == "group" and not own:
            place += f" [{world.nickname(message.user_id)}({message.user_id})]"
        first_line = message.text.partition("\n")[0]
        self._write(f"{world.nickname(world.account)} | {'发送 ->' if own else '接收 <-'} {place} {first_line}")

    def _write(self, text: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%m-%d %H:%M:%S')} [info] {text}\n")
