"""OAuth against oidc-provider, an authorization server from npm, with a script in place of the operator's browser."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from doorward.errors import DoorwardError
from doorward.redaction.marks import REDACTED, TAGGED_MARK
from tests.cli.terminal import Terminal
from tests.console.person import console
from tests.sources.upstream.rough import serve, status, text
from tests.support import Daemon, eventually
from tests.support.daemon import DOORWARD

pytestmark = pytest.mark.anyio

MODULES = Path(__file__).parents[2] / ".tools/interop/node_modules"
WHOAMI = "ann came with [REDACTED] and holds [REDACTED]"


@pytest.fixture(scope="module")
def hosted():
    command = ["node", Path(__file__).with_name("hosted_server.mjs"), MODULES]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout if line.startswith("http")).strip()
        finally:
            process.kill()


@pytest.fixture
def daemon(tmp_path, hosted):
    with Daemon(tmp_path, clients={"ai": {}}, upstreams={"up": {"url": hosted}}) as daemon:
        yield daemon


def browse(url, *, agree=True):
    """Signs in as ann, and gives the address that would not load."""
    with httpx.Client(trust_env=False) as browser:
        page = browser.get(url)
        while True:
            if page.next_request and page.next_request.url.path.startswith("/doorward/"):
                return str(page.next_request.url)
            if page.next_request:
                page = browser.send(page.next_request)
            elif agree:
                prompt = re.search(r'name="prompt" value="(\w+)"', page.text)[1]
                page = browser.post(page.url, data={"prompt": prompt, "login": "ann", "password": "any"})
            else:
                page = browser.get(f"{page.url}/abort")


def forget(hosted, what):
    """Gives how many access tokens have been issued."""
    return int(httpx.post(hosted.replace("/mcp", f"/forget/{what}"), trust_env=False).text)


def alarms(daemon):
    return [row["summary"] for row in daemon.api.history({"kinds": ["outage"]}) if "sign-in" in row["summary"]]


async def whoami(daemon):
    async with daemon.client() as client:
        return TAGGED_MARK.sub(REDACTED, text(await client.call_tool("up__whoami", {})))


async def test_a_sign_in_lasts_through_refreshes_and_restarts_until_it_is_revoked(daemon, hosted):
    await eventually(lambda: status(daemon)["state"] == "needs_sign_in" and alarms(daemon))
    with Terminal([DOORWARD, "upstream", "login", "up"], daemon.env) as terminal:
        terminal.expect("Address (not shown)")
        assert "Issuer: http://127.0.0.1:" in terminal.screen and "Scopes: notes" in terminal.screen
        address = browse(re.search(r"http://\S+/auth\?\S+", terminal.screen)[0])
        terminal.type(f" {address.removeprefix('http://')} \n")
        terminal.expect("doorward upstream trust up")
        assert terminal.finish() == 0
    serve(daemon, up={"url": hosted, "tiers": {"whoami": "read"}})
    assert await whoami(daemon) == WHOAMI

    issued = forget(hosted, "access")
    assert await whoami(daemon) == WHOAMI
    daemon.stop()
    assert forget(hosted, "access") == issued + 1
    daemon.start()
    assert await whoami(daemon) == WHOAMI
    assert len(alarms(daemon)) == 1

    forget(hosted, "all")
    assert "sign in" in await whoami(daemon)
    await eventually(lambda: status(daemon)["state"] == "needs_sign_in" and len(alarms(daemon)) == 2)
    daemon.api.finish_sign_in("up", browse(daemon.api.start_sign_in("up")["url"]))
    assert (await whoami(daemon), status(daemon)["state"]) == (WHOAMI, "online")

    code = parse_qs(urlsplit(address).query)["code"][0]
    assert code not in json.dumps(daemon.api.history({})) + (daemon.paths.root / "daemon.log").read_text()
    assert all(path.stat().st_mode & 0o077 == 0 for path in daemon.paths.secrets.rglob("*"))
    daemon.api.sign_out("up")
    await eventually(lambda: status(daemon)["state"] == "needs_sign_in")
    assert list(daemon.paths.secrets.iterdir()) == []


async def test_a_wrong_paste_or_a_refusal_names_the_cause(daemon):
    url = daemon.api.start_sign_in("up")["url"]
    with pytest.raises(DoorwardError, match="not the address at which the browser ended"):
        daemon.api.finish_sign_in("up", url)
    with pytest.raises(DoorwardError, match="access_denied"):
        daemon.api.finish_sign_in("up", browse(url, agree=False))
    daemon.api.remove_source("up")
    assert list(daemon.paths.secrets.iterdir()) == []


async def test_the_console_signs_in(daemon):
    async with console(daemon) as person:
        await person.press("6")
        await person.sees("needs sign-in")
        await person.press("s")
        await person.sees("Sign in to up", "Issuer", "notes", "/auth?")
        await person.press("p")
        await person.fill(browse(daemon.api.start_sign_in("up")["url"]))
        await person.sees("Signed in to up.")
    assert status(daemon)["state"] == "untrusted"
