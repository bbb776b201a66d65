"""A daemon process in a folder of its own."""

import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import tomlkit

from doorward.api.client import OperatorApi
from doorward.errors import DaemonUnavailable
from doorward.paths import Paths
from tests.support.waiting import eventually, wait_until

ERAS = ["legacy", "auto"]  # the official client's modes: the handshake era, and 2026-07-28
OPEN = {"read_only": False, "allow_dangerous": True}
DOORWARD = str(Path(sys.executable).with_name("doorward"))
NO_KEYRING = {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}


def bot_config(bot, **more):
    """A `[bots.NAME]` table for a simulator, with a budget that stays out of the way."""
    budget = {"per_minute": 1_000_000, "per_chat": 1_000_000, "moderation_gap_seconds": 0}
    return {"url": bot.ws_url, "protocol": bot.protocol, "budget": budget, **more}


class Daemon:
    """`with Daemon(folder, bots={...}, clients={"ai": {}}, policy=OPEN) as daemon`. Keywords are config tables.

    It is switched on unless `server` says otherwise. With no tables at all, it makes its own first config.
    """

    def __init__(self, folder, *, env=None, **tables):
        self.paths = Paths(folder)
        self.paths.create()
        self.env = {**os.environ, **(NO_KEYRING if env is None else env), "DOORWARD_DATA_DIR": str(self.paths.root)}
        self.api = OperatorApi(self.paths)
        self.command = [sys.executable, "-m", "doorward.daemon"]
        self.process = None
        self._tokens = {}
        if tables:
            self.write_config(**tables)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self.api.close()

    def start(self):
        self.spawn()
        wait_until(self._answers)
        return self

    def spawn(self):
        self.process = subprocess.Popen(self.command, env=self.env)

    def stop(self):
        if self.process is not None and self.process.poll() is None:
            self.process.terminate()
            self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def write_config(self, **tables):
        port = (
            tomlkit.parse(self.paths.config.read_text())["server"].get("port", 0) if self.paths.config.exists() else 0
        )
        tables["server"] = {"enabled": True, "port": port, **tables.get("server", {})}
        self.paths.config.write_text(tomlkit.dumps(tables))

    def configure(self, **tables):
        """Replace the whole config but its port, and reload: much quicker than a new daemon."""
        self.write_config(**tables)
        self._tokens = {name: token for name, token in self._tokens.items() if name in tables.get("clients", {})}
        self.api.reload()

    def wait_for_sources(self, state="online"):
        wait_until(lambda: all(source["state"] == state for source in self.api.status()["sources"]))
        return self

    @property
    def url(self):
        return self.api.status()["url"]

    def token(self, name):
        """A token for a client that is in the config."""
        if name not in self._tokens:
            self._tokens[name] = self.api.rotate(name)["token"]
        return self._tokens[name]

    @asynccontextmanager
    async def client(self, name="ai", era="auto", *, token=None, **options):
        """The official client, over Streamable HTTP."""
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        headers = {"Authorization": f"Bearer {token or self.token(name)}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=100, trust_env=False, verify=False) as http,
            Client(streamable_http_client(self.url, http_client=http), mode=era, **options) as client,
        ):
            yield client

    @contextmanager
    def operator_present(self):
        """As if a console were in use, so that calls are held."""
        stream = self.api.watch(console=True)
        news = iter(stream)
        next(news)
        self.api.touch()
        try:
            yield
        finally:
            news.close()

    async def card(self, **fields):
        """The first pending card that has these values."""
        return await eventually(
            lambda: next((card for card in self.api.pending() if fields.items() <= card.items()), None)
        )

    def cli(self, *arguments, input=""):
        command = [DOORWARD, *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, input=input, capture_output=True, text=True, timeout=100, check=False
        )

    def _answers(self):
        assert self.process.poll() is None, "the daemon ended"
        try:
            return self.api.status()
        except DaemonUnavailable:
            return None
